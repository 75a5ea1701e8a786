/** Posts that are signed as the Standard Webhooks specification says, so that its libraries can verify them. */
import { createHmac } from "node:crypto";
import { codeOf } from "../base/errors.ts";
import type { Secret } from "../base/secret.ts";

export interface Webhook {
  readonly url: Secret;
  /** `whsec_` and the key in base64, or else the key as text. */
  readonly secret?: Secret;
}

const TIMEOUT_MS = 10_000;

export function webhookHeaders({ secret }: Webhook, id: string, body: string, nowMs: number): Headers {
  const timestamp = String(Math.floor(nowMs / 1000));
  const headers = new Headers({ "content-type": "application/json", "webhook-id": id, "webhook-timestamp": timestamp });
  if (secret) headers.set("webhook-signature", `v1,${sign(secret.reveal(), `${id}.${timestamp}.${body}`)}`);
  return headers;
}

/** `id` stays the same on a retry. No error names the address, which may be a secret. */
export async function postWebhook(webhook: Webhook, id: string, body: string, nowMs: number): Promise<void> {
  const { url } = webhook;
  const headers = webhookHeaders(webhook, id, body, nowMs);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url.reveal(), { method: "POST", headers, body, redirect: "manual", signal }).catch(
    (error: Error) => {
      throw new Error(`the post failed (${codeOf(error.cause) ?? error.name})`);
    },
  );
  await response.body?.cancel();
  if (!response.ok) throw new Error(`the receiver answered ${response.status}`);
}

function sign(secret: string, content: string): string {
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  return createHmac("sha256", key).update(content).digest("base64");
}

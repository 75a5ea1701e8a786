/** Asks the operator's own service what it finds. */
import { z } from "zod";
import type { Clock } from "../base/clock.ts";
import { codeOf } from "../base/errors.ts";
import { type Webhook, webhookHeaders } from "../connections/webhook.ts";
import { Json } from "../wire/json.ts";
import type { Finding } from "./detectors/detector.ts";
import type { Check } from "./hook.ts";

const MAX_REPLY_BYTES = 1024 * 1024;

const verdict = z.object({
  findings: z
    .array(
      z.object({
        // It goes into the ledger and into errors, where no text of the call may.
        kind: z.string().regex(/^[A-Za-z][\w/-]{0,39}$/),
        text: z.int().min(0).nullish(),
        match: z.string().min(1).nullish(),
      }),
    )
    .max(1000),
});

export function httpCheck(hook: string, webhook: Webhook, clock: Clock): Check {
  return async (passages, { subject, phase, dataClass, pace }) => {
    const { team, app, environment, tenant, user } = subject.scopes;
    const call = { id: subject.id, team, app, environment, tenant, user, model: subject.model, dataClass };
    const texts = passages.map(({ source, path, text }) => ({ source, path, text }));
    const body = JSON.stringify({ version: 1, hook, phase, call, texts });
    const headers = webhookHeaders(webhook, `${subject.id}-${hook}-${phase}`, body, clock.now());
    const reply = await post(webhook, { headers, body, signal: pace.signal });
    const { data, error } = verdict.safeParse(JSON.parse(Json.tryParse(reply)?.source() ?? "null"));
    if (!data) throw new Error(`its reply breaks the contract at "${error.issues[0]?.path.join(".")}"`);

    const found = passages.map((): Finding[] => []);
    for (const { kind, text: index, match } of data.findings) {
      let located = false;
      for (const [position, { text }] of passages.entries()) {
        if (position !== (index ?? position)) continue;
        const sought = match ?? text;
        for (let start = text.indexOf(sought); start >= 0; start = text.indexOf(sought, start + sought.length)) {
          found[position]?.push({ kind, start, end: start + sought.length });
          located = true;
        }
        if (pace.isDue) await pace.rest();
      }
      if (!located) throw new Error(`it reported a finding of the kind ${kind} that is not in the texts`);
    }
    return found;
  };
}

/** No error names the address, which may be a secret. */
async function post({ url }: Webhook, init: RequestInit): Promise<Buffer> {
  const response = await fetch(url.reveal(), { ...init, method: "POST", redirect: "manual" }).catch((error: Error) => {
    throw new Error(`the post failed (${codeOf(error.cause) ?? error.name})`);
  });
  if (response.status !== 200) {
    await response.body?.cancel();
    throw new Error(`it answered ${response.status}`);
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) throw new Error(`its reply is over ${MAX_REPLY_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

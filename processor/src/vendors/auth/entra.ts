import { readFile } from "node:fs/promises";
import type { HeaderMap } from "../../wire/http.ts";
import { Json } from "../../wire/json.ts";
import { type Auth, fingerprint } from "./credential.ts";
import { type Grant, leasedHeaders } from "./lease.ts";

const SCOPE = "https://cognitiveservices.azure.com/.default";
const REQUEST_LIMIT_MS = 10_000;

/** Microsoft Entra, from the variables that Azure's SDKs read: AKS workload identity, or a client secret. */
export const entraIdentity: Auth = (source) => {
  const id = fingerprint(source.provider, process.env.AZURE_CLIENT_ID);
  return leasedHeaders(
    source,
    () => id,
    () => fetchToken(process.env, source.clock.now()),
  );
};

async function fetchToken(env: NodeJS.ProcessEnv, nowMs: number): Promise<Grant<HeaderMap>> {
  const { AZURE_TENANT_ID: tenant, AZURE_CLIENT_ID: client } = env;
  if (!tenant || !client) throw new Error("set the provider's apiKey, or AZURE_TENANT_ID and AZURE_CLIENT_ID");
  const authority = (env.AZURE_AUTHORITY_HOST || "https://login.microsoftonline.com").replace(/\/$/, "");
  const response = await fetch(`${authority}/${encodeURIComponent(tenant)}/oauth2/v2.0/token`, {
    method: "POST",
    body: new URLSearchParams({
      grant_type: "client_credentials",
      client_id: client,
      scope: SCOPE,
      ...(await proof(env)),
    }),
    redirect: "error",
    signal: AbortSignal.timeout(REQUEST_LIMIT_MS),
  });
  const answer = Json.tryParse(Buffer.from(await response.arrayBuffer()));
  if (!response.ok || !answer) {
    throw new Error(`Entra answered ${response.status}: ${answer?.get("error_description")?.string() ?? "no reason"}`);
  }
  return {
    value: { authorization: `Bearer ${answer.need("access_token").string()}` },
    expiresAtMs: nowMs + answer.need("expires_in").number() * 1000,
  };
}

async function proof(env: NodeJS.ProcessEnv): Promise<Record<string, string>> {
  if (env.AZURE_CLIENT_SECRET) return { client_secret: env.AZURE_CLIENT_SECRET };
  if (!env.AZURE_FEDERATED_TOKEN_FILE) throw new Error("set AZURE_FEDERATED_TOKEN_FILE or AZURE_CLIENT_SECRET");
  return {
    client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
    client_assertion: (await readFile(env.AZURE_FEDERATED_TOKEN_FILE, "utf8")).trim(),
  };
}

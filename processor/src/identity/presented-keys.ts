import type { RequestHead } from "../wire/http.ts";

const KEY_HEADERS = ["x-api-key", "x-goog-api-key", "api-key"];

/**
 * Whatever the request offers as a key, wherever a provider's SDK puts it. There can be several: a client that is
 * given a token often still sends the provider key from its environment.
 */
export function presentedKeys({ headers, path }: RequestHead): string[] {
  const keys: string[] = [];
  if (headers.authorization) keys.push(keyInAuthorization(headers.authorization));
  for (const name of KEY_HEADERS) {
    const key = headers[name];
    if (key) keys.push(key);
  }
  const query = keys.length === 0 ? path.split("?", 2)[1] : undefined;
  const keyInQuery = query && new URLSearchParams(query).get("key");
  if (keyInQuery) keys.push(keyInQuery);
  return keys;
}

/** An AWS SDK that can only sign takes the key as its access key id, which it sends in the clear. */
function keyInAuthorization(value: string): string {
  if (value.startsWith("AWS4-")) return /Credential=([^/]*)/.exec(value)?.[1] ?? "";
  return value.replace(/^bearer\s+/i, "");
}

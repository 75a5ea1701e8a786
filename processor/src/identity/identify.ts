import type { Scopes } from "../canonical/caller.ts";
import { type Failure, failure } from "../canonical/failure.ts";
import { hashKey } from "../config/keys.ts";
import type { App, Snapshot } from "../config/snapshot.ts";
import type { RequestHead } from "../wire/http.ts";
import { presentedKeys } from "./presented-keys.ts";

/** Who is calling. A tenant or user in `scopes` is proven, and the request cannot name another. */
export interface Caller {
  readonly app: App;
  readonly scopes: Scopes;
}

export function identify(head: RequestHead, snapshot: Snapshot): Caller | Failure {
  const presented = presentedKeys(head);
  for (const candidate of presented) {
    const key = snapshot.key(hashKey(candidate));
    if (!key) continue;
    const { id, app, scopes, refusal } = key;
    return refusal ?? { app, scopes: { team: app.team.name, app: app.name, key: id, ...scopes } };
  }
  return presented.length > 0 ? UNKNOWN_KEY : NO_KEY;
}

const NO_KEY = failure(
  "unauthenticated",
  'No API key was sent. Put a Sluice key in "authorization: Bearer KEY" or in "x-api-key".',
  { code: "missing_api_key" },
);
const UNKNOWN_KEY = failure("unauthenticated", "The API key is not valid here. Use a Sluice key, not a provider's.", {
  code: "invalid_api_key",
});

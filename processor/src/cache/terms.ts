import type { DataClass, Scopes } from "../canonical/caller.ts";
import type { CacheSettings } from "../config/sections/cache.ts";
import type { Owner } from "./store.ts";

export function ownerOf({ team, app, tenant, user }: Scopes): Owner {
  return { app: `${team}/${app}`, tenant, user };
}

/** How long an answer of this class may be kept, if `wantedMs` is asked for. Zero: not at all. */
export function lifetimeMs(dataClass: DataClass, wantedMs: number, { confidentialTtl }: CacheSettings): number {
  if (dataClass === "restricted") return 0;
  return dataClass === "confidential" ? Math.min(wantedMs, confidentialTtl) : wantedMs;
}

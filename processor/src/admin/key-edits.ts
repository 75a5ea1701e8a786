/** A change to a key as plain data, so that one which raises the key's budget can wait for approval. */
import { isDeepStrictEqual } from "node:util";
import { loosensBudget } from "../config/changes.ts";
import { type Difference, diff } from "../config/diff.ts";
import { keyIdOf } from "../config/keys.ts";
import { keySettings } from "../config/keys-settings.ts";
import { copyOf, type Tree } from "../config/overlay-tree.ts";
import type { KeyRecord } from "../identity/key-ring.ts";
import { readKey, saveKey } from "./key-store.ts";
import { refused } from "./messages.ts";
import type { Change } from "./store.ts";

export interface KeyEdit {
  readonly type: "update-key";
  readonly before: KeyRecord;
  readonly after: KeyRecord;
}

export function raisesKeyBudget({ before, after }: KeyEdit): boolean {
  return loosensBudget(keySettings.parse(before.settings), keySettings.parse(after.settings));
}

export function keyDifferences({ before, after }: KeyEdit): Difference[] {
  const view = (key: KeyRecord): Tree => copyOf({ keys: { [keyIdOf(key.hash)]: traceOf(key) } });
  return diff(view(before), view(after));
}

/** Refuses a key that has changed meanwhile, so that an approval cannot undo a rotation or a revocation. */
export async function applyKeyEdit(
  change: Change,
  { before, after }: KeyEdit,
  signature: Parameters<Change["audit"]>[0],
): Promise<void> {
  const id = keyIdOf(before.hash);
  if (!isDeepStrictEqual(await readKey(change, id), before)) {
    throw refused("The key has changed since this was proposed. Reject it, and propose it again.");
  }
  await saveKey(change, { ...after, changedAtMs: change.nowMs });
  await change.audit({
    ...signature,
    target: `key ${id}`,
    team: after.team,
    before: traceOf(before),
    after: traceOf(after),
  });
}

/** For the audit log, which has no use for the hash. */
export function traceOf({ prefix, app, settings, expiresAtMs, revokedAtMs, replacedBy }: KeyRecord): Tree {
  const expiresAt = expiresAtMs === undefined ? undefined : new Date(expiresAtMs).toISOString();
  return { prefix, app, settings, expiresAt, revoked: revokedAtMs !== undefined, replacedBy };
}

import type { App, Model } from "../config/snapshot.ts";
import type { ClientRequest } from "../dialects/contract.ts";
import { issuerOf } from "../vendors/stored/ids.ts";
import { notStored, storedStateIn } from "../vendors/stored/request.ts";

export interface Whereabouts {
  /** The provider that holds what the request names. No other can answer. */
  readonly only?: string;
  /** Accounts that can make more of the request than others. */
  readonly issuers: readonly string[];
}

export function ownerName(app: App): string {
  return `${app.team.name}/${app.name}`;
}

/** Where a request's stored state is. Throws a `Refusal` unless one of the model's providers holds it for this app. */
export function locateStoredState({ dialect, json, facts }: ClientRequest, model: Model, app: App): Whereabouts {
  if (dialect !== "responses" || !json) return { issuers: facts.issuers };
  const { references, replayed } = storedStateIn(json);
  const issuers = [...new Set([...facts.issuers, ...replayed.flatMap(({ id }) => issuerOf(id.string()) ?? [])])];
  // An item without a mark may have been written by us, and then each target says what it can make of it.
  const first = references.find((id) => issuerOf(id.string()) || !id.path.startsWith("input"));
  if (!first) return { issuers };

  const owner = ownerName(app);
  const holder = model.targets.find(({ account }) => account.storedIds.open(first.string(), owner) !== undefined);
  if (holder) return { only: holder.provider.name, issuers };
  const lacksKey = model.targets.some(({ account }) => account.traits.dialects.responses && !account.storedIds.canMark);
  throw notStored(first.path, !lacksKey);
}

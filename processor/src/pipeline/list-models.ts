import type { Snapshot } from "../config/snapshot.ts";
import { modelListReply } from "../dialects/model-list.ts";
import type { Caller } from "../identity/identify.ts";
import { mayCall } from "../routing/rules.ts";
import type { RequestHead, WholeReply } from "../wire/http.ts";

/** The models that this caller may call. Where a model is a pattern, the names that the app lists stand for it. */
export function listModels(head: RequestHead, snapshot: Snapshot, { app }: Caller): WholeReply {
  const declared = Object.keys(snapshot.settings.models);
  const isCallable = (name: string): boolean => mayCall(app, name) && snapshot.model(name)?.settings.disabled === false;
  const names = [...new Set([...declared, ...(app.settings.models ?? [])])].filter(isCallable);
  return modelListReply(head, names, isCallable);
}

import type { Snapshot, Target } from "../config/snapshot.ts";
import { conversationOf } from "./affinity.ts";
import type { Choice, Conditions, Dropped, Plan, RouteRequest } from "./contract.ts";
import { filter } from "./filter.ts";
import { rank } from "./rank.ts";
import { refusalOf } from "./refusal.ts";

/** Filters a model's targets, then ranks those that are left. It reads nothing but its arguments. */
export function planRoute(snapshot: Snapshot, choice: Choice, request: RouteRequest, conditions: Conditions): Plan {
  const { model, tier, rule } = choice;
  const settings = snapshot.settings.routing;
  const allowed: Target[] = [];
  const dropped: Dropped[] = [];
  for (const target of model.targets) {
    const objection = filter(target, model, request, conditions);
    if (objection) dropped.push(objection);
    else allowed.push(target);
  }
  const { app, operation, stream, facts } = request;
  const summary = { model: request.model, operation, stream, inputTokens: facts.inputTokens };
  const spread = model.settings.strategy !== "ordered" || allowed.some(({ account }) => account.endpoints.length > 1);
  const conversation = spread ? (conversationOf(request) ?? conditions.chance * 2 ** 32) : 0;
  const cap = Math.min(model.settings.maxOutputTokens ?? Infinity, app.settings.maxOutputTokens ?? Infinity);
  return {
    model,
    tier,
    rule,
    app,
    request: summary,
    conversation,
    settings,
    targets: rank(allowed, { choice, request, conversation, localRegion: settings.region, conditions }),
    dropped,
    refusal: allowed.length === 0 ? refusalOf(dropped, summary) : undefined,
    maxOutputTokens: cap === Infinity ? undefined : cap,
  };
}

/** Every target is well, and nothing has been measured. */
export function calmConditions(nowMs: number, chance = 0.5): Conditions {
  return { nowMs, chance, rest: () => undefined, readiness: () => 1, latencyMs: () => undefined, quotaUsed: () => 0 };
}

import { formatUsd } from "../base/money.ts";
import type { Failure } from "../canonical/failure.ts";
import type { Snapshot } from "../config/snapshot.ts";
import type { Conditions, Filter, RouteRequest } from "./contract.ts";
import { planRoute } from "./plan.ts";
import { likelyCost, type Ranking, SETBACKS, setbacksOf } from "./rank.ts";
import { chooseModel } from "./rules.ts";

export interface Fate {
  readonly target: string;
  /** 1 for the target that is tried first. Absent if a filter drops it. */
  readonly rank?: number;
  readonly filter?: Filter;
  readonly why: string;
}

export interface Explanation {
  readonly model?: string;
  readonly rule?: number;
  readonly tier?: string;
  readonly strategy?: string;
  readonly maxOutputTokens?: number;
  readonly targets: readonly Fate[];
  readonly refusal?: Pick<Failure, "status" | "message">;
}

/** Routes a request as the gateway would, and says why. */
export function explain(snapshot: Snapshot, request: RouteRequest, conditions: Conditions): Explanation {
  const choice = chooseModel(snapshot, request);
  if ("kind" in choice) return { targets: [], refusal: { status: choice.status, message: choice.message } };
  const plan = planRoute(snapshot, choice, request, conditions);
  const ranking: Ranking = { choice, request, conditions, conversation: 0, localRegion: plan.settings.region };

  // A setback that every target has puts none of them behind.
  const setbacks = plan.targets.map((target) => setbacksOf(target, ranking));
  const telling = SETBACKS.map((_, index) => setbacks.some((each) => !each[index]));
  const ranked = plan.targets.map((target, place): Fate => {
    const behind = SETBACKS.filter((_, index) => telling[index] && setbacks[place]?.[index]);
    const cost = likelyCost(target, request, conditions.nowMs);
    const merit = {
      ordered: `number ${choice.model.targets.indexOf(target) + 1} in the list`,
      weighted: `weight ${target.settings.weight}, drawn by conversation`,
      cost: cost === undefined ? "no known price" : `about $${formatUsd(cost)} a call`,
      latency: "ranked by each worker's own timings, and among equals by conversation",
      quota: "ranked by each worker's own token counts, and among equals by conversation",
    }[choice.model.settings.strategy];
    return { target: target.id, rank: place + 1, why: [merit, ...behind].join("; ") };
  });
  const dropped = plan.dropped.map(({ target, filter, reason, rest }): Fate => {
    const wait = rest ? ` (${Math.ceil(rest.remainingMs / 1000)} s more)` : "";
    return { target: target.id, filter, why: reason + wait };
  });
  return {
    model: choice.model.name,
    rule: choice.rule,
    tier: choice.tier,
    strategy: choice.model.settings.strategy,
    maxOutputTokens: plan.maxOutputTokens,
    targets: [...ranked, ...dropped],
    refusal: plan.refusal && { status: plan.refusal.status, message: plan.refusal.message },
  };
}

import type { PicoUsd } from "../base/money.ts";
import { NO_USAGE } from "../canonical/usage.ts";
import type { Target } from "../config/snapshot.ts";
import { distance } from "./affinity.ts";
import type { Choice, Conditions, RouteRequest } from "./contract.ts";
import { regionOf } from "./region.ts";

/** Why a target goes behind the others whatever the strategy says, gravest first. */
export const SETBACKS = [
  "the prompt may not fit its window",
  "it lacks a feature that the request uses",
  "it is ramping up",
  "it did not issue the conversation's signatures",
  "its weight is 0",
  "it is not of the rule's tier",
  "it is not in the gateway's region",
] as const;

const TYPICAL_OUTPUT_TOKENS = 300;
/** Under `latency`, this share of calls ignores the ranking, so that every target stays measured. */
const TRICKLE = 0.05;
/** Measures this close to the best count as equal to it: noise moves no conversation, and no target draws a herd. */
const LATENCY_TOLERANCE = 1.2;
const QUOTA_TOLERANCE = 0.1;

export interface Ranking {
  readonly choice: Choice;
  readonly request: RouteRequest;
  readonly conversation: number;
  readonly localRegion: string | undefined;
  readonly conditions: Conditions;
}

/** By setbacks, then by the strategy's score, then by the conversation's affinity. */
export function rank(targets: readonly Target[], ranking: Ranking): readonly Target[] {
  if (targets.length < 2) return targets;
  const { choice, conversation } = ranking;
  const ordered = choice.model.settings.strategy === "ordered";

  const scores = scoresOf(targets, ranking);
  return targets
    .map((target, index) => ({
      target,
      setbacks: setbacksOf(target, ranking).reduce((bits, applies) => bits * 2 + Number(applies), 0),
      score: scores[index] ?? 0,
      distance: ordered ? 0 : distance(conversation, target.id, target.settings.weight || 1),
    }))
    .sort((a, b) => a.setbacks - b.setbacks || a.score - b.score || a.distance - b.distance)
    .map(({ target }) => target);
}

/** Whether each of `SETBACKS` applies. */
export function setbacksOf(target: Target, { choice, request, localRegion, conditions }: Ranking): readonly boolean[] {
  const { inputTokens, features, issuers } = request.facts;
  const { capabilities, settings } = target;
  return [
    request.operation === "generate" && inputTokens > (capabilities.contextWindow ?? Infinity),
    features.size > 0 && [...features].some((feature) => capabilities.features[feature] === false),
    conditions.chance >= conditions.readiness(target),
    issuers !== undefined && issuers.length > 0 && !issuers.includes(target.account.issuer),
    settings.weight === 0,
    choice.tier !== undefined && settings.tier !== choice.tier,
    localRegion !== undefined && target.provider.settings.region !== localRegion && regionOf(target) !== localRegion,
  ];
}

/** Lower is better. */
function scoresOf(targets: readonly Target[], { choice, request, conditions }: Ranking): readonly number[] {
  switch (choice.model.settings.strategy) {
    case "ordered":
    case "weighted":
      return [];
    case "cost":
      return targets.map((target) => Number(likelyCost(target, request, conditions.nowMs) ?? Number.MAX_VALUE));
    case "latency": {
      if (conditions.chance < TRICKLE) {
        const lucky = Math.floor((conditions.chance / TRICKLE) * targets.length);
        return targets.map((_, index) => (index === lucky ? 0 : 1));
      }
      const times = targets.map((target) => conditions.latencyMs(target, request.stream));
      const best = Math.min(...times.map((time) => time ?? Number.MAX_VALUE));
      return times.map((time) => (time === undefined || time <= best * LATENCY_TOLERANCE ? 0 : time));
    }
    case "quota": {
      const shares = targets.map((target) => conditions.quotaUsed(target));
      const best = Math.min(...shares);
      return shares.map((used) => (used <= best + QUOTA_TOLERANCE ? 0 : used));
    }
  }
}

export function likelyCost({ tariff }: Target, { operation, facts }: RouteRequest, nowMs: number): PicoUsd | undefined {
  const output = operation === "generate" ? Math.min(facts.maxOutputTokens ?? Infinity, TYPICAL_OUTPUT_TOKENS) : 0;
  return tariff.charge({ ...NO_USAGE, input: facts.inputTokens, output }, nowMs)?.cost;
}

import type { Scopes } from "../canonical/caller.ts";
import type { BudgetAlert } from "./contract.ts";
import type { Counter } from "./counters.ts";
import type { Rule } from "./rules.ts";
import { describe } from "./wording.ts";

/**
 * The alerts that this worker has not yet raised for a budget. One that refuses calls stops short of 100%, so past
 * the warning a refusal counts as reaching it.
 */
export function newAlerts(rule: Rule, counter: Counter, scopes: Scopes, refused: boolean): BudgetAlert[] {
  const { limit, budget } = rule;
  const spent = counter.totalSpent;
  if (!budget || spent * 5n < limit * 4n) return [];
  const levels: BudgetAlert["level"][] = ["warning"];
  if (spent >= limit || refused) levels.push("reached");
  if (spent > limit && budget.atLimit === "overrun") levels.push("overrun");

  const alerted = (counter.alerted ??= new Set());
  return levels.flatMap((level) => {
    // With the limit in the id, a raised budget warns anew.
    const id = `${counter.key}:${limit}:${level}`;
    if (alerted.has(id)) return [];
    alerted.add(id);
    const { team } = rule.owner;
    return { id, level, budget: describe(rule, scopes), team, limit, spent, resetsAtMs: counter.endMs };
  });
}

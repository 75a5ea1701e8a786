import type { Budget } from "../../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { pico, plotted } from "../../lib/money.ts";
import type { Tone } from "../../ui/values.tsx";

export function budgetName({ team, app, only, each }: Budget): string {
  const narrowed = [...Object.entries(only).map((pair) => pair.join(" ")), ...(each ? [`each ${each}`] : [])];
  return [[team, app].filter(Boolean).join("/") || "The org", ...narrowed].join(", ");
}

export function budgetId(budget: Budget): string {
  return `${budgetName(budget)}, ${budget.per}, ${budget.limitUsd}`;
}

export function shareOf(amount: string, { limitUsd }: Budget): number {
  return pico(limitUsd) > 0n ? plotted(amount) / plotted(limitUsd) : 1;
}

export function standingOf({ spentUsd, forecastUsd, limitUsd }: Budget): { tone: Tone; label: string } {
  const limit = pico(limitUsd);
  if (pico(spentUsd) >= limit) return { tone: "bad", label: "Budget spent" };
  if (pico(spentUsd) * 10n >= limit * 8n) return { tone: "warn", label: "Budget low" };
  return pico(forecastUsd) > limit ? { tone: "warn", label: "Will run out" } : { tone: "good", label: "On track" };
}

import type { Parameter } from "../../canonical/capabilities.ts";
import {
  type Conversation,
  EFFORTS,
  type Effort,
  type Reasoning,
  type Sampling,
  type SamplingName,
} from "../../canonical/request.ts";
import type { Json } from "../../wire/json.ts";
import type { Losses } from "./losses.ts";

/** The value at which a setting asks for nothing. */
export const DEFAULTS: Readonly<Partial<Record<Parameter, number>>> = {
  temperature: 1,
  top_p: 1,
  presence_penalty: 0,
  frequency_penalty: 0,
};

const BUDGETS: Readonly<Record<Effort, number>> = {
  none: 0,
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 32_000,
};

/** Accounts for the sampling settings that a dialect does not have. */
export function lackSampling(sampling: Sampling, names: readonly SamplingName[], losses: Losses): void {
  for (const name of names) {
    const setting = sampling[name];
    if (setting && setting.value !== DEFAULTS[name]) losses.unsupported(setting.path);
  }
}

/** For dialects whose temperature ends at 1. */
export function unitTemperature({ temperature }: Sampling, losses: Losses): number | undefined {
  if (!temperature || temperature.value <= 1) return temperature?.value;
  return losses.unsupported(temperature.path, "cannot be above 1 at this model's provider");
}

export function decodeStop(node: Json | undefined): Conversation["stop"] {
  const sequences = (node?.kind === "string" ? [node] : (node?.items() ?? [])).map((item) => item.string());
  const usable = sequences.filter((sequence) => sequence !== "");
  return node && usable.length > 0 ? { path: node.path, sequences: usable } : undefined;
}

export function stopSequences({ stop }: Conversation, most: number, losses: Losses): readonly string[] | undefined {
  if (stop && stop.sequences.length > most) losses.unsupported(stop.path, `can hold only ${most} at this provider`);
  return stop?.sequences.slice(0, most);
}

export function budgetOf({ budgetTokens, effort }: Reasoning): number | undefined {
  return budgetTokens ?? (effort && BUDGETS[effort]);
}

/** One of the levels that every model with levels has. Undefined leaves the choice to the model. */
export function levelOf(reasoning: Reasoning): "low" | "medium" | "high" | undefined {
  const budget = reasoning.effort ? BUDGETS[reasoning.effort] : reasoning.budgetTokens;
  if (budget === undefined) return undefined;
  if (budget < BUDGETS.medium / 2) return "low";
  return budget < BUDGETS.high ? "medium" : "high";
}

/** A level that only one vendor has leaves the choice to the model. */
export function decodeEffort(node: Json | undefined, losses: Losses): Effort | undefined {
  const word = node?.string().toLowerCase();
  const effort = EFFORTS.find((each) => each === word);
  if (node && !effort) losses.hint(node.path);
  return effort;
}

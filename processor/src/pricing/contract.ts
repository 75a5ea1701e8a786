import type { PicoUsd } from "../base/money.ts";
import type { Usage } from "../canonical/usage.ts";

/** What one target costs. */
export interface Tariff {
  /** Undefined where the price is not known, which is never the same as free. */
  charge(usage: Usage, atMs: number): Charge | undefined;
  /** The most that this many tokens can cost, whichever classes they turn out to be in. */
  worstCase(inputTokens: number, outputTokens: number, atMs: number, serviceTier?: string): PicoUsd | undefined;
}

export interface Charge {
  readonly cost: PicoUsd;
  /** Names the prices that were applied. */
  readonly priceVersion: string;
}

import { parseDurationMs } from "../config/values.ts";
import type { HeaderMap } from "../wire/http.ts";

/** Azure names no reset, and no limit is worth believing for longer than this. */
const MAX_REFILL_MS = 60_000;

type HeaderNames = Readonly<Record<"limit" | "remaining" | "reset", string>>;

const openAi = (unit: string): HeaderNames => ({
  limit: `x-ratelimit-limit-${unit}`,
  remaining: `x-ratelimit-remaining-${unit}`,
  reset: `x-ratelimit-reset-${unit}`,
});
const anthropic = (unit: string): HeaderNames => ({
  limit: `anthropic-ratelimit-${unit}-limit`,
  remaining: `anthropic-ratelimit-${unit}-remaining`,
  reset: `anthropic-ratelimit-${unit}-reset`,
});

const HEADERS = {
  requests: [openAi("requests"), anthropic("requests")],
  tokens: [openAi("tokens"), anthropic("input-tokens"), anthropic("tokens")],
};

/** What a provider last said of one of its limits. Providers refill theirs steadily, and so does this. */
export class ReportedLimit {
  readonly limit: number;
  readonly #remaining: number;
  readonly #reset: string;
  readonly #atMs: number;

  static from(headers: HeaderMap, unit: keyof typeof HEADERS, nowMs: number): ReportedLimit | undefined {
    for (const names of HEADERS[unit]) {
      if (!headers[names.remaining]) continue;
      const limit = Number(headers[names.limit]);
      const remaining = Number(headers[names.remaining]);
      // Some deployments say -1 or 0 for a limit that they do not track.
      if (limit > 0 && remaining >= 0) return new ReportedLimit(limit, remaining, headers[names.reset] ?? "", nowMs);
    }
    return undefined;
  }

  constructor(limit: number, remaining: number, reset: string, atMs: number) {
    this.limit = limit;
    this.#remaining = Math.min(remaining, limit);
    this.#reset = reset;
    this.#atMs = atMs;
  }

  /** Undefined once the report is too old to say anything. */
  remaining(nowMs: number): number | undefined {
    const ageMs = Math.max(nowMs - this.#atMs, 0);
    if (ageMs >= MAX_REFILL_MS) return undefined;
    return this.#remaining + (this.limit - this.#remaining) * Math.min(ageMs / this.#refillMs(), 1);
  }

  /** How long until there is room for `amount`. What exceeds the whole limit is for the provider to refuse. */
  waitMs(amount: number, nowMs: number): number {
    if (amount <= this.#remaining || amount > this.limit) return 0;
    const shortfall = (amount - this.#remaining) / (this.limit - this.#remaining);
    return Math.max(shortfall * this.#refillMs() - Math.max(nowMs - this.#atMs, 0), 0);
  }

  #refillMs(): number {
    const reset = this.#reset;
    const refillMs = parseDurationMs(reset) ?? (reset.includes("T") ? Date.parse(reset) - this.#atMs : Number.NaN);
    return Number.isNaN(refillMs) ? MAX_REFILL_MS : Math.min(Math.max(refillMs, 1), MAX_REFILL_MS);
  }
}

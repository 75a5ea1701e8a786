import { aCall, anAttempt, opening } from "../../../processor/src/usage/calls.test-support.ts";
import { type Entry, type UsageBatch, usageEvent } from "../../../processor/src/usage/events.ts";
import type { CallRecord } from "../../../processor/src/usage/record.ts";

export const MONTH = "2026-03";
const MONTH_START_MS = Date.parse(MONTH);
const MONTH_MS = 31 * 864e5;
/** A close follows its open by this many calls, so some opens wait in the ledger, as those of long streams do. */
const CALLS_IN_FLIGHT = 500;

/** 500 apps in 50 cost centres, each with 3 models and 20 users. Every call has a tag, and 1 in 20 falls back. */
export function callAt(index: number, total: number): CallRecord {
  const random = Math.imul(index + 1, 0x9e3779b1) >>> 4;
  const [app, model, user] = [random % 500, Math.floor(random / 500) % 3, Math.floor(random / 1500) % 20];
  const answer = anAttempt({ model: `model-${model}`, cost: BigInt(random) * 37n });
  const failed = anAttempt({ provider: "claude", outcome: "overloaded", usage: undefined, cost: undefined });
  return aCall({
    startedAtMs: MONTH_START_MS + Math.floor((index / total) * MONTH_MS),
    scopes: { team: `team-${app % 50}`, app: `app-${app}`, key: `key-${app}`, user: `user-${app}-${user}` },
    model: `alias-${model}`,
    tags: [`feature=${app % 7}`],
    attempts: index % 20 === 0 ? [failed, { ...answer, role: "fallback" }] : [answer],
  });
}

/** One worker's month, and in `cost` what the ledger should make of it. */
export class Traffic {
  cost = 0n;
  readonly #runId = crypto.randomUUID();
  readonly #total: number;
  readonly #inFlight: CallRecord[] = [];
  #started = 0;
  #sequence = 0;

  constructor(total: number) {
    this.#total = total;
  }

  get done() {
    return this.#started === this.#total;
  }

  next(calls: number): UsageBatch {
    const entries: Entry[] = [];
    for (let made = 0; made < calls && !this.done; made++) {
      const call = callAt(this.#started++, this.#total);
      this.cost += call.attempts.at(-1)?.cost ?? 0n;
      this.#inFlight.push(call);
      entries.push({ sequence: ++this.#sequence, callId: call.id, open: usageEvent.encode(opening(call)) });
      for (const ended of this.#inFlight.splice(0, this.#inFlight.length - (this.done ? 0 : CALLS_IN_FLIGHT))) {
        entries.push({ sequence: ++this.#sequence, callId: ended.id, close: usageEvent.encode(ended) });
      }
    }
    return { runId: this.#runId, entries };
  }
}

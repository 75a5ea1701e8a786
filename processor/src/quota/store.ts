import type { Counter } from "./counters.ts";
import type { Rule } from "./rules.ts";

export interface Claim {
  readonly rule: Rule;
  readonly counter: Counter;
  readonly amount: bigint;
  /** The most that the counter may reach with this amount. Absent: it is only counted. */
  readonly ceiling?: bigint;
}

export interface Shortfall {
  readonly claim: Claim;
  /** Redis is down, and this worker may not have the amount although the counter might. */
  readonly outage?: boolean;
}

export type Verdict = Shortfall | undefined;

/** Keeps this run's counters in step with those of all other runs. */
export interface Store {
  /** Adds every claim to its counter's `held`, or none. No two claims are on one counter. */
  take(claims: readonly Claim[]): Verdict | Promise<Verdict>;
  /** This run's `spent` or `held` has changed. */
  changed(counter: Counter): void;
  /** All that the ledger knows: for each budget's counter, the spend of each run. */
  restore(totals: ReadonlyMap<Counter, ReadonlyMap<string, bigint>>): void;
  close(): Promise<void>;
}

export function fitsAsKnown({ counter, amount, ceiling }: Claim): boolean {
  return ceiling === undefined || counter.totalUsed + amount <= ceiling;
}

/** Returns what other runs spent. The ledger knows more of this run only if the budget is younger than the run. */
export function learnOwnSpend(counter: Counter, byRun: ReadonlyMap<string, bigint>, ownRun: string): bigint {
  let others = 0n;
  for (const [run, spent] of byRun) {
    if (run !== ownRun) others += spent;
    else if (spent > counter.spent) counter.spent = spent;
  }
  return others;
}

/** For the only worker: the other runs have ended, and the ledger has their spend. */
export function memoryStore(run: string): Store {
  return {
    take(claims) {
      for (const claim of claims) if (!fitsAsKnown(claim)) return { claim };
      for (const { counter, amount } of claims) counter.held += amount;
      return undefined;
    },
    changed() {},
    restore(totals) {
      for (const [counter, byRun] of totals) counter.othersSpent = learnOwnSpend(counter, byRun, run);
    },
    close: () => Promise.resolve(),
  };
}

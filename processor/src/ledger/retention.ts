import { setImmediate as turn } from "node:timers/promises";
import type { Books } from "./books.ts";
import { firstIdAt } from "./calls.ts";
import { DAY_MS } from "./periods.ts";
import { ROLLUPS } from "./rollups.ts";

/** In milliseconds. */
export interface Retention {
  readonly calls: number;
  readonly details: number;
}

/** The longest budget period is a month. */
const BUDGETS_MS = 40 * DAY_MS;

/** Deletes what has expired in small steps, between which other work goes on, for as long as `goOn` allows. */
export async function prune({ sql, store, clock }: Books, retention: Retention, goOn: () => boolean): Promise<void> {
  const nowMs = clock.now();
  const keptMs = { ...retention, budgets: BUDGETS_MS };
  while (goOn() && (await store.prune("ledger_calls", "id", firstIdAt(nowMs - retention.calls)))) await turn();
  for (const { table, grainMs, retention: rule } of ROLLUPS) {
    while (rule && goOn() && (await store.prune(table, "start", nowMs - keptMs[rule] - grainMs))) await turn();
  }
  const expiredMs = nowMs - retention.details;
  await sql.query("DELETE FROM ledger_runs WHERE heard_at < $1", [expiredMs]);
  await sql.query("DELETE FROM ledger_alerts WHERE raised_at < $1", [expiredMs]);
  await sql.query("DELETE FROM ledger_deliveries WHERE due_at < $1", [expiredMs]);
}

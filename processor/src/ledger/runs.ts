/** What the ledger has had from each worker run, and so what it is missing. */
import type { PicoUsd } from "../base/money.ts";
import type { Statements } from "../connections/sql.ts";
import type { Heartbeat } from "../usage/events.ts";
import { SILENCE_MS } from "../usage/journal-reader.ts";
import type { Books } from "./books.ts";

/** Inclusive, in order, and never touching. */
type Ranges = [first: number, last: number][];

export interface Run {
  readonly id: string;
  readonly received: Ranges;
  /** When news of it last arrived, by the ledger's clock. */
  heardAtMs: number;
  /** Its last heartbeat, by its own clock. */
  aliveAtMs: number;
  ended: boolean;
  unrecordedCalls: number;
  unrecordedCost: PicoUsd;
}

interface RunRow {
  readonly id: string;
  readonly received: string;
  readonly heard_at: number;
  readonly alive_at: number;
  readonly ended: number;
  readonly unrecorded_calls: number;
  readonly unrecorded_cost: string;
}

export type Gap = { readonly run: string; readonly lastAliveAtMs: number } & (
  | { readonly kind: "missing-entries"; readonly entries: number }
  | { readonly kind: "silent" }
  | { readonly kind: "journal-full"; readonly calls: number; readonly cost: PicoUsd }
);

export async function loadRun(transaction: Statements, id: string): Promise<Run> {
  const [row] = await transaction.query<RunRow>("SELECT * FROM ledger_runs WHERE id = $1", [id]);
  if (row) return runOf(row);
  return { id, received: [], heardAtMs: 0, aliveAtMs: 0, ended: false, unrecordedCalls: 0, unrecordedCost: 0n };
}

export async function saveRun(transaction: Statements, run: Run): Promise<void> {
  const { id, received, heardAtMs, aliveAtMs, ended, unrecordedCalls, unrecordedCost } = run;
  await transaction.query(
    `INSERT INTO ledger_runs (id, received, heard_at, alive_at, ended, unrecorded_calls, unrecorded_cost)
     VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO UPDATE
     SET received = $2, heard_at = $3, alive_at = $4, ended = $5, unrecorded_calls = $6, unrecorded_cost = $7`,
    [id, JSON.stringify(received), heardAtMs, aliveAtMs, Number(ended), unrecordedCalls, String(unrecordedCost)],
  );
}

/** Notes an entry's arrival. False if it had arrived before. */
export function receive({ received }: Run, sequence: number): boolean {
  const index = received.findLastIndex(([first]) => first <= sequence);
  const before = received[index];
  const after = received[index + 1];
  if (before && sequence <= before[1]) return false;
  const joinsAfter = after?.[0] === sequence + 1;
  if (before?.[1] === sequence - 1) {
    before[1] = joinsAfter ? after[1] : sequence;
    if (joinsAfter) received.splice(index + 1, 1);
  } else if (joinsAfter) after[0] = sequence;
  else received.splice(index + 1, 0, [sequence, sequence]);
  return true;
}

export function noteHeartbeat(run: Run, heartbeat: Heartbeat): void {
  run.aliveAtMs = Math.max(run.aliveAtMs, heartbeat.atMs);
  run.ended ||= heartbeat.last === true;
  if (heartbeat.unrecordedCalls <= run.unrecordedCalls) return;
  run.unrecordedCalls = heartbeat.unrecordedCalls;
  run.unrecordedCost = heartbeat.unrecordedCost;
}

/** Where the ledger knows that it may be short of calls. A gap closes if its entries arrive after all. */
export async function findGaps({ sql, clock }: Books): Promise<Gap[]> {
  const silentSinceMs = clock.now() - SILENCE_MS;
  const rows = await sql.query<RunRow>("SELECT * FROM ledger_runs ORDER BY alive_at, id");
  return rows.map(runOf).flatMap((run) => {
    const gaps: Gap[] = [];
    const about = { run: run.id, lastAliveAtMs: run.aliveAtMs || run.heardAtMs };
    const arrived = run.received.reduce((sum, [first, last]) => sum + last - first + 1, 0);
    const entries = (run.received.at(-1)?.[1] ?? 0) - arrived;
    if (entries > 0) gaps.push({ ...about, kind: "missing-entries", entries });
    if (!run.ended && run.heardAtMs < silentSinceMs) gaps.push({ ...about, kind: "silent" });
    if (run.unrecordedCalls > 0) {
      gaps.push({ ...about, kind: "journal-full", calls: run.unrecordedCalls, cost: run.unrecordedCost });
    }
    return gaps;
  });
}

function runOf(row: RunRow): Run {
  return {
    id: row.id,
    received: JSON.parse(row.received) as Ranges,
    heardAtMs: row.heard_at,
    aliveAtMs: row.alive_at,
    ended: row.ended === 1,
    unrecordedCalls: row.unrecorded_calls,
    unrecordedCost: BigInt(row.unrecorded_cost),
  };
}

/** The tables of running totals, and what a set of calls changes in them. */
import { hash } from "node:crypto";
import type { PicoUsd } from "../base/money.ts";
import type { SqlInteger, SqlValue } from "../connections/sql.ts";
import type { CallRecord } from "../usage/record.ts";
import { AMOUNTS, type Amount, COUNTS, type Count, type Dimension, type Fact, factsOf, label } from "./facts.ts";
import { DAY_MS, floorTo, HOUR_MS } from "./periods.ts";

export interface Rollup {
  readonly table: string;
  readonly grainMs: number;
  readonly dimensions: readonly Dimension[];
  readonly counts: readonly Count[];
  readonly amounts: readonly Amount[];
  /** Which setting under `ledger.retention` applies, if any. */
  readonly retention?: "calls" | "details";
}

const OWNERS = ["team", "app", "costCenter", "environment", "model", "provider"] as const;
const ROUTES = [...OWNERS, "providerModel", "region", "dataClass", "prompt", "line"] as const;
const everything = { counts: COUNTS, amounts: AMOUNTS };

/** Smallest first: a query uses the first that can answer it. */
export const ROLLUPS: readonly Rollup[] = [
  { table: "ledger_days", grainMs: DAY_MS, dimensions: ROUTES, ...everything },
  { table: "ledger_hours", grainMs: HOUR_MS, dimensions: ROUTES, ...everything, retention: "calls" },
  {
    table: "ledger_people",
    grainMs: DAY_MS,
    dimensions: [...OWNERS, "key", "tenant", "user"],
    ...everything,
    retention: "details",
  },
  { table: "ledger_tags", grainMs: DAY_MS, dimensions: [...OWNERS, "tag"], ...everything, retention: "details" },
  {
    table: "ledger_spend",
    grainMs: DAY_MS,
    dimensions: ["run", "team", "app", "key", "environment", "tenant", "user", "model"],
    counts: ["unpricedInput", "unpricedOutput"],
    amounts: ["cost"],
    retention: "details",
  },
];

export function columnOf(name: Dimension | Count | Amount): string {
  return name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

/**
 * Trillionths of a dollar overflow 64 bits at $9 million, and SQLite has nothing wider. So an amount is two columns,
 * millionths and the trillionths left over, which are summed apart.
 */
const PICO_PER_MICRO = 1_000_000n;

export function amountColumns(amount: Amount): [string, string] {
  return [`${columnOf(amount)}_micro`, `${columnOf(amount)}_pico`];
}

export function joinAmount(micro: SqlInteger | string, pico: SqlInteger | string): PicoUsd {
  return BigInt(micro) * PICO_PER_MICRO + BigInt(pico);
}

export function measureColumns({ counts, amounts }: Pick<Rollup, "counts" | "amounts">): string[] {
  return [...counts.map(columnOf), ...amounts.flatMap(amountColumns)];
}

/** `start` and `cell`, a hash of the dimensions, are the key: it stays short however long the names are. */
export function rollupColumns(rollup: Rollup): string[] {
  return ["start", "cell", ...rollup.dimensions.map(columnOf), ...measureColumns(rollup)];
}

interface Cell {
  readonly start: number;
  readonly labels: readonly string[];
  readonly counts: number[];
  readonly amounts: PicoUsd[];
}

/** Sums a batch in memory, so that each cell is written once. */
export class RollupChanges {
  readonly #cells = new Map(ROLLUPS.map((rollup) => [rollup, new Map<string, Cell>()]));

  /** A sign of -1 takes back a call that was counted before. */
  count(record: CallRecord, run: string, sign: 1 | -1): void {
    const tags = record.tags?.length ? [...new Set(record.tags.map(label))] : [];
    for (const fact of factsOf(record, run)) {
      for (const [rollup, cells] of this.#cells) {
        const start = floorTo(rollup.grainMs, record.startedAtMs);
        for (const tag of rollup.dimensions.includes("tag") ? tags : [""]) {
          const labels = rollup.dimensions.map((name) => (name === "tag" ? tag : fact.dimensions[name]));
          add(cellIn(cells, rollup, start, labels), rollup, fact, sign);
        }
      }
    }
  }

  /** What to add to each table, in the order of `rollupColumns`. */
  rows(): { rollup: Rollup; rows: SqlValue[][] }[] {
    return [...this.#cells]
      .filter(([, cells]) => cells.size > 0)
      .map(([rollup, cells]) => ({ rollup, rows: [...cells].map(([key, cell]) => rowOf(key, cell)) }));
  }
}

function cellIn(cells: Map<string, Cell>, rollup: Rollup, start: number, labels: readonly string[]): Cell {
  const key = `${start}\0${labels.join("\0")}`;
  let cell = cells.get(key);
  if (!cell) {
    cell = { start, labels, counts: rollup.counts.map(() => 0), amounts: rollup.amounts.map(() => 0n) };
    cells.set(key, cell);
  }
  return cell;
}

function add({ counts, amounts }: Cell, rollup: Rollup, { measures }: Fact, sign: 1 | -1): void {
  rollup.counts.forEach((name, index) => {
    counts[index] = (counts[index] ?? 0) + sign * measures[name];
  });
  rollup.amounts.forEach((name, index) => {
    const amount = measures[name];
    if (amount !== 0n) amounts[index] = (amounts[index] ?? 0n) + (sign > 0 ? amount : -amount);
  });
}

function rowOf(key: string, { start, labels, counts, amounts }: Cell): SqlValue[] {
  const row: SqlValue[] = [start, hash("sha256", key, "base64url").slice(0, 22), ...labels, ...counts];
  for (const amount of amounts) row.push(amount / PICO_PER_MICRO, amount % PICO_PER_MICRO);
  return row;
}

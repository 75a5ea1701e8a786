/**
 * One small interface over SQLite and PostgreSQL. Statements keep to what both understand: `$1` parameters,
 * `ON CONFLICT` and `RETURNING`, and the column types TEXT, BIGINT and BYTEA.
 */
import { join } from "node:path";
import type { Secret } from "../base/secret.ts";

export type SqlValue = string | number | bigint | Uint8Array | null;
/** A list of strings goes with `oneOf`. */
export type SqlParameter = SqlValue | readonly string[];
/** An integer is read as a number where that is exact, and otherwise as a bigint. */
export type SqlInteger = number | bigint;

export interface Queries {
  query<Row = unknown>(text: string, parameters?: readonly SqlParameter[]): Promise<Row[]>;
  /** The condition that `column` is in the list passed as `parameter`, such as `$1`. */
  oneOf(column: string, parameter: string): string;
}

export interface Insert {
  readonly table: string;
  readonly columns: readonly string[];
  /** No two may have the same key. */
  readonly rows: readonly (readonly SqlValue[])[];
  /** An `ON CONFLICT` clause. */
  readonly onConflict?: string;
}

export interface Statements extends Queries {
  /** Many rows, in whichever way the engine is quickest. */
  insert(insert: Insert): Promise<void>;
}

export interface Sql extends Statements {
  readonly engine: "sqlite" | "postgres";
  /**
   * Transactions that name the same lock run one at a time, across processes. Inside, use only `transaction`: on
   * SQLite any other statement waits for it to end.
   */
  transaction<T>(lock: string, work: (transaction: Statements) => Promise<T>): Promise<T>;
  /** On PostgreSQL, writes to the table go on meanwhile. `on` is such as `calls (team, id)`. */
  createIndex(name: string, on: string): Promise<void>;
  close(): Promise<void>;
}

/** PostgreSQL if there is an address, or else the SQLite file `name.db`. PostgreSQL is not contacted until needed. */
export async function openSql(address: Secret | undefined, dataDir: string, name: string): Promise<Sql> {
  if (address) return (await import("./postgres.ts")).openPostgres(address);
  return (await import("./sqlite.ts")).openSqlite(join(dataDir, `${name}.db`));
}

export function narrowInteger(value: bigint): SqlInteger {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export function quoted(columns: readonly string[]): string {
  return columns.map((column) => `"${column}"`).join(", ");
}

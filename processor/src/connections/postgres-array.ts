import type { SqlValue } from "./sql.ts";

export interface ArrayParameter {
  readonly type: keyof typeof TYPE_IDS;
  readonly bytes: Buffer;
}

const TYPE_IDS = { bytea: 17, bigint: 20, text: 25 };
const HEADER_BYTES = 20;
const NULL_LENGTH = -1;

/**
 * One column of `rows` as an array in PostgreSQL's binary format, or undefined if it is all null. The driver's own
 * arrays are text, and escaping and parsing that was a fifth of the ledger's time.
 */
export function arrayParameter(rows: readonly (readonly SqlValue[])[], column: number): ArrayParameter | undefined {
  const sample = rows.find((row) => row[column] !== null)?.[column];
  if (sample === undefined) return undefined;
  const type = typeof sample === "string" ? "text" : sample instanceof Uint8Array ? "bytea" : "bigint";
  const bytes = Buffer.allocUnsafe(rows.reduce((size, row) => size + 4 + mostBytes(row[column]), HEADER_BYTES));
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  // Dimensions, whether there may be nulls, the element's type, the length, and the first index.
  for (const [index, word] of [1, 1, TYPE_IDS[type], rows.length, 1].entries()) view.setInt32(index * 4, word);
  let at = HEADER_BYTES;
  for (const row of rows) {
    const length = writeValue(bytes, view, at + 4, row[column] ?? null);
    view.setInt32(at, length);
    at += 4 + Math.max(length, 0);
  }
  return { type, bytes: bytes.subarray(0, at) };
}

function mostBytes(value: SqlValue | undefined): number {
  if (typeof value === "string") return value.length * 3;
  return value instanceof Uint8Array ? value.length : 8;
}

function writeValue(bytes: Buffer, view: DataView, at: number, value: SqlValue): number {
  if (typeof value === "number") {
    view.setInt32(at, Math.floor(value / 2 ** 32));
    view.setUint32(at + 4, value);
    return 8;
  }
  if (typeof value === "string") return value === "" ? 0 : bytes.write(value, at);
  if (typeof value === "bigint") return bytes.writeBigInt64BE(value, at) - at;
  if (value === null) return NULL_LENGTH;
  bytes.set(value, at);
  return value.length;
}

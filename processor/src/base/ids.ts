import { randomUUID } from "node:crypto";

/** A version 7 UUID. Ids sort by time, so the ledger's index grows at its end. */
export function newId(nowMs: number): string {
  const time = nowMs.toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** The ledger's rows: one for each call. */
import type { Scopes } from "../canonical/caller.ts";
import type { SqlValue } from "../connections/sql.ts";
import { usageEvent } from "../usage/events.ts";
import type { CallRecord } from "../usage/record.ts";
import type { Books } from "./books.ts";
import { Conditions } from "./conditions.ts";
import { label } from "./facts.ts";
import type { Period } from "./periods.ts";

/** One version of a call, as its worker wrote it. */
export interface Version {
  readonly id: string;
  readonly run: string;
  readonly sequence: number;
  readonly event: Uint8Array;
}

export interface CallFilter extends Partial<Omit<Scopes, "environment">>, Partial<Period> {
  readonly id?: string;
  readonly session?: string;
  readonly model?: string;
  readonly dataClass?: string;
  /** Any provider that was sent the request, whether or not it answered. */
  readonly provider?: string;
  /** The same, but also through a team's or tenant's own account there. */
  readonly recipient?: string;
  readonly tag?: string;
  readonly failed?: boolean;
}

export interface Page {
  readonly limit: number;
  /** The id of the last call of the page before. */
  readonly after?: string;
  readonly newestFirst?: boolean;
}

/** How far the time in a call's id may be from its start. */
const ID_SLACK_MS = 60_000;
const PAGE_SIZE = 2000;

/** In the order of `CALL_COLUMNS`. */
export function callRow({ id, run, sequence, event }: Version, record: CallRecord): SqlValue[] {
  const { team, app, key, tenant, user } = record.scopes;
  const labels = [team, app, key, tenant, user, record.session, record.model, record.dataClass].map(label);
  const providers = list(record.attempts.map((attempt) => attempt.provider));
  return [id, record.startedAtMs, run, sequence, ...labels, record.status, providers, list(record.tags ?? []), event];
}

/** ClickHouse's JSON cannot carry bytes, so it holds events in base64. */
export function decodeEvent(event: Uint8Array | string): CallRecord {
  return usageEvent.decode(typeof event === "string" ? Buffer.from(event, "base64") : event);
}

/** No id made at or after this instant sorts before it. */
export function firstIdAt(atMs: number): string {
  const time = Math.max(atMs, 0).toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}`;
}

export async function findCalls({ store }: Books, filter: CallFilter, page: Page): Promise<CallRecord[]> {
  const where = conditionsOf(filter).add(page.newestFirst ? "id < ?" : "id > ?", page.after);
  const rows = await store.reader.query<{ event: Uint8Array | string }>(
    `SELECT event FROM ${store.callsTable} ${where.text}
     ORDER BY id ${page.newestFirst ? "DESC" : "ASC"} LIMIT ${Math.trunc(page.limit)}`,
    where.parameters,
  );
  return rows.map((row) => decodeEvent(row.event));
}

/** Every matching call, oldest first, a page at a time. */
export async function* scanCalls(books: Books, filter: CallFilter): AsyncGenerator<CallRecord[]> {
  for (let after: string | undefined; ; ) {
    const calls = await findCalls(books, filter, { limit: PAGE_SIZE, after });
    if (calls.length > 0) yield calls;
    if (calls.length < PAGE_SIZE) return;
    after = calls.at(-1)?.id;
  }
}

function conditionsOf(filter: CallFilter): Conditions {
  const where = new Conditions();
  const { id, team, app, key, tenant, user, session, model, dataClass, provider, tag, fromMs, toMs } = filter;
  const wanted = { id, team, app, key, tenant, user, session, model, data_class: dataClass };
  for (const [column, value] of Object.entries(wanted)) where.add(`"${column}" = ?`, value && label(value));
  // This spelling of "contains" is the one that all three engines share.
  where.add("replace(providers, ?, '') <> providers", provider && list([provider]));
  if (filter.recipient) {
    const name = list([filter.recipient]);
    where.add("replace(replace(providers, ?, ''), ?, '') <> providers", name, `${name.trimEnd()}@`);
  }
  where.add("replace(tags, ?, '') <> tags", tag && list([tag]));
  if (filter.failed) where.require("status NOT BETWEEN 1 AND 399");
  if (fromMs !== undefined) where.add("id >= ?", firstIdAt(fromMs - ID_SLACK_MS)).add("started_at >= ?", fromMs);
  if (toMs !== undefined) where.add("id < ?", firstIdAt(toMs + ID_SLACK_MS)).add("started_at < ?", toMs);
  return where;
}

function list(items: readonly string[]): string {
  return items.map((item) => `\n${label(item).replaceAll("\n", " ")}\n`).join("");
}

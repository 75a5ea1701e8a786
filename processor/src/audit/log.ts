/** The audit log. Each entry holds the hash of the one before, so none can be changed or taken out unnoticed. */
import { hash } from "node:crypto";
import type { Queries, Sql } from "../connections/sql.ts";
import type { Migration } from "../connections/sql-migrations.ts";

export interface AuditDetails {
  /** Such as `key 3f2a…` or `team support`. */
  readonly target?: string;
  readonly team?: string;
  readonly before?: unknown;
  readonly after?: unknown;
  readonly reason?: string;
  readonly approver?: string;
}

export interface AuditEvent extends AuditDetails {
  readonly actor: string;
  readonly action: string;
}

export interface AuditEntry extends AuditEvent {
  readonly sequence: number;
  readonly at: string;
  readonly previous: string;
}

/** The hash is of the stored text, so no reader has to agree with us on how JSON is written. */
export interface Link {
  readonly text: string;
  readonly hash: string;
}

export function auditMigrations(engine: Sql["engine"]): Migration[] {
  const refusal = "'the audit log is append-only'";
  const guards =
    engine === "sqlite"
      ? ["UPDATE", "DELETE"].map(
          (verb) =>
            `CREATE TRIGGER audit_log_no_${verb} BEFORE ${verb} ON audit_log BEGIN SELECT RAISE(ABORT, ${refusal}); END`,
        )
      : [
          `CREATE FUNCTION audit_log_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE ${refusal}; END $$`,
          `CREATE TRIGGER audit_log_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
           FOR EACH STATEMENT EXECUTE FUNCTION audit_log_refuse()`,
        ];
  return [
    [
      `CREATE TABLE audit_log (sequence BIGINT PRIMARY KEY, at BIGINT NOT NULL, actor TEXT NOT NULL,
         action TEXT NOT NULL, target TEXT NOT NULL, team TEXT NOT NULL, text TEXT NOT NULL, hash TEXT NOT NULL)`,
      ...guards,
    ],
  ];
}

/** `transaction` must hold the lock that every writer takes. */
export async function appendAudit(transaction: Queries, event: AuditEvent, nowMs: number): Promise<void> {
  const [last] = await transaction.query<{ sequence: number; hash: string }>(
    "SELECT sequence, hash FROM audit_log ORDER BY sequence DESC LIMIT 1",
  );
  const sequence = (last?.sequence ?? 0) + 1;
  const entry: AuditEntry = { sequence, at: new Date(nowMs).toISOString(), ...event, previous: last?.hash ?? "" };
  const text = JSON.stringify(entry);
  const indexed = [event.actor, event.action, event.target ?? "", event.team ?? ""];
  await transaction.query("INSERT INTO audit_log VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", [
    sequence,
    nowMs,
    ...indexed.map((value) => value.replaceAll("\0", "\ufffd")),
    text,
    hash("sha256", text),
  ]);
}

export interface Verdict {
  readonly entries: number;
  readonly head: string;
  readonly problem?: string;
}

/** Checks a log from its first entry. A chain that was cut short or written anew shows only against `earlierHead`. */
export async function verifyChain(links: AsyncIterable<Link>, earlierHead?: string): Promise<Verdict> {
  let entries = 0;
  let head = "";
  let holdsEarlierHead = !earlierHead;
  for await (const link of links) {
    const expected = entries + 1;
    if (hash("sha256", link.text) !== link.hash) return { entries, head, problem: `entry ${expected} was changed` };
    const { sequence, previous } = JSON.parse(link.text) as AuditEntry;
    if (sequence !== expected) return { entries, head, problem: `entry ${expected} is missing` };
    if (previous !== head) return { entries, head, problem: `entry ${entries} is not the one that was written` };
    entries = expected;
    head = link.hash;
    holdsEarlierHead ||= head === earlierHead;
  }
  return { entries, head, problem: holdsEarlierHead ? undefined : "the log no longer holds the earlier head" };
}

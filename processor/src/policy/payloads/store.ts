/** The payload log, in SQLite or PostgreSQL. */
import type { Clock } from "../../base/clock.ts";
import type { Sql, SqlParameter } from "../../connections/sql.ts";
import { type Migration, migrate } from "../../connections/sql-migrations.ts";
import type { Payload } from "./payload.ts";

export interface PayloadFilter {
  readonly team?: string;
  readonly app?: string;
  readonly tenant?: string;
  readonly user?: string;
}

export type PayloadSummary = Omit<Payload, "request" | "answer">;

const MIGRATIONS: Migration[] = [
  [
    `CREATE TABLE payloads (id TEXT PRIMARY KEY, team TEXT NOT NULL, app TEXT NOT NULL, tenant TEXT, "user" TEXT,
       expires_at BIGINT NOT NULL, summary TEXT NOT NULL, texts TEXT NOT NULL)`,
    "CREATE INDEX payloads_by_app ON payloads (team, app, id)",
    "CREATE INDEX payloads_by_expiry ON payloads (expires_at)",
  ],
];

const DELETED_AT_ONCE = 500;

export class PayloadStore {
  readonly #sql: Sql;
  readonly #clock: Clock;

  static async open(sql: Sql, clock: Clock): Promise<PayloadStore> {
    await migrate(sql, "payloads", MIGRATIONS);
    // Otherwise a deleted row's text stays in the file until its page is used again.
    if (sql.engine === "sqlite") await sql.query("PRAGMA secure_delete = ON");
    return new PayloadStore(sql, clock);
  }

  private constructor(sql: Sql, clock: Clock) {
    this.#sql = sql;
    this.#clock = clock;
  }

  async put({ request, answer, ...summary }: Payload): Promise<void> {
    const { id, team, app, tenant = null, user = null, expiresAtMs } = summary;
    const row = [
      id,
      team,
      app,
      tenant,
      user,
      expiresAtMs,
      JSON.stringify(summary),
      JSON.stringify({ request, answer }),
    ];
    await this.#sql.query("INSERT INTO payloads VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", row);
  }

  async get(id: string): Promise<Payload | undefined> {
    const [row] = await this.#sql.query<{ summary: string; texts: string }>(
      "SELECT summary, texts FROM payloads WHERE id = $1 AND expires_at > $2",
      [id, this.#clock.now()],
    );
    return row && ({ ...JSON.parse(row.summary), ...JSON.parse(row.texts) } as Payload);
  }

  /** Newest first. */
  async list(filter: PayloadFilter, limit: number, beforeId?: string): Promise<PayloadSummary[]> {
    const [where, parameters] = conditions(filter, { "expires_at >": this.#clock.now(), "id <": beforeId });
    const rows = await this.#sql.query<{ summary: string }>(
      `SELECT summary FROM payloads WHERE ${where} ORDER BY id DESC LIMIT ${Math.trunc(limit)}`,
      parameters,
    );
    return rows.map(({ summary }) => JSON.parse(summary) as PayloadSummary);
  }

  /** Returns how many it deleted. */
  delete(filter: PayloadFilter & { readonly team: string }): Promise<number> {
    return this.#deleteWhere(...conditions(filter));
  }

  deleteExpired(): Promise<number> {
    return this.#deleteWhere(...conditions({}, { "expires_at <=": this.#clock.now() }));
  }

  async #deleteWhere(where: string, parameters: readonly SqlParameter[]): Promise<number> {
    const some = `SELECT id FROM payloads WHERE ${where} LIMIT ${DELETED_AT_ONCE}`;
    for (let total = 0; ; ) {
      const { length } = await this.#sql.query(`DELETE FROM payloads WHERE id IN (${some}) RETURNING 1`, parameters);
      total += length;
      if (length < DELETED_AT_ONCE) return total;
    }
  }
}

function conditions(
  { team, app, tenant, user }: PayloadFilter,
  others: Readonly<Record<string, string | number | undefined>> = {},
): [where: string, parameters: SqlParameter[]] {
  const all = Object.entries({ "team =": team, "app =": app, "tenant =": tenant, '"user" =': user, ...others });
  const given = all.flatMap(([test, value]) => (value === undefined || value === "" ? [] : [{ test, value }]));
  return [given.map(({ test }, index) => `${test} $${index + 1}`).join(" AND "), given.map(({ value }) => value)];
}

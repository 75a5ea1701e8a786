import type { Clock } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import type { Secret } from "../base/secret.ts";
import { openClickHouse } from "../connections/clickhouse.ts";
import { openSql, type Sql } from "../connections/sql.ts";
import { migrate } from "../connections/sql-migrations.ts";
import { clickHouseStore } from "./clickhouse-store.ts";
import { sqlMigrations } from "./schema.ts";
import { type Store, sqlStore } from "./store.ts";

/** The ledger's open databases. Everything that writes or reads the ledger is a function of these. */
export interface Books {
  readonly sql: Sql;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
}

export interface BooksOptions {
  readonly dataDir: string;
  readonly database?: Secret;
  readonly clickHouse?: Secret;
  readonly clock: Clock;
  readonly log: Log;
}

/** Brings the tables up to date. Close the books with `books.sql.close()`. */
export async function openBooks({ dataDir, database, clickHouse, clock, log }: BooksOptions): Promise<Books> {
  const sql = await openSql(database, dataDir, "ledger");
  try {
    await migrate(sql, "ledger", sqlMigrations(sql.engine));
    const store = clickHouse ? await clickHouseStore(sql, openClickHouse(clickHouse)) : sqlStore(sql);
    return { sql, store, clock, log };
  } catch (error) {
    await sql.close();
    throw error;
  }
}

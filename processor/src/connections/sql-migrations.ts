import type { Sql, Statements } from "./sql.ts";

/**
 * Statements that run in one transaction, or an index that is built beside the table's writers. Steps only add
 * (tables, indexes, columns with a constant default), so no table is rewritten and the previous release keeps working.
 */
export type Migration = readonly string[] | { readonly index: string; readonly on: string };

/** A step that waits for a table makes every writer wait behind it, so it gives up early and is tried again later. */
const TABLE_LOCK_TIMEOUT_MS = 2000;

/** Applies the steps of the list `name` that this database has not had. A released step is never edited. */
export async function migrate(sql: Sql, name: string, steps: readonly Migration[]): Promise<void> {
  const applied = await appliedSteps(sql, name).catch(() =>
    sql.transaction("migrations", async (transaction) => {
      await transaction.query("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, steps BIGINT NOT NULL)");
      return appliedSteps(transaction, name);
    }),
  );
  for (const [position, step] of steps.entries()) {
    if (position < applied) continue;
    if ("index" in step) await sql.createIndex(step.index, step.on);
    await sql.transaction("migrations", async (transaction) => {
      if (position < (await appliedSteps(transaction, name))) return;
      if (sql.engine === "postgres") await transaction.query(`SET LOCAL lock_timeout = ${TABLE_LOCK_TIMEOUT_MS}`);
      for (const statement of "index" in step ? [] : step) await transaction.query(statement);
      await transaction.query("INSERT INTO migrations VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET steps = $2", [
        name,
        position + 1,
      ]);
    });
  }
}

async function appliedSteps(statements: Statements, name: string): Promise<number> {
  const [row] = await statements.query<{ steps: number }>("SELECT steps FROM migrations WHERE name = $1", [name]);
  return row?.steps ?? 0;
}

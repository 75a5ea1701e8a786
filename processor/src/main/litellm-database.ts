import { messageOf, UserError } from "../base/errors.ts";
import { Secret } from "../base/secret.ts";
import { emptyTables, type Row, TABLES, type TableName, type Tables } from "../config/litellm/tables.ts";
import { openPostgres } from "../connections/postgres.ts";

/** Only reads, and in one statement, so that the spend of keys and of their teams is of one moment. */
export async function readLiteLlmDatabase(address: Secret): Promise<Tables> {
  const url = URL.parse(address.reveal());
  if (!url || !/^postgres(ql)?:$/.test(url.protocol)) throw new UserError("--database must be a postgres:// address.");
  // Prisma's way to name a schema.
  const schema = `"${(url.searchParams.get("schema") ?? "public").replaceAll('"', '""')}"`;
  url.searchParams.delete("schema");
  const sql = openPostgres(new Secret(url.href));
  try {
    const selects: string[] = [];
    for (const [name, table] of Object.entries(TABLES)) {
      const qualified = `${schema}."${table}"`;
      const [found] = await sql.query<{ there: boolean }>("SELECT to_regclass($1) IS NOT NULL AS there", [qualified]);
      // Whole rows, since each version of LiteLLM has other columns.
      if (found?.there) selects.push(`SELECT '${name}' AS name, to_jsonb(t) - 'password' AS row FROM ${qualified} t`);
      else if (name === "keys") throw new UserError(`it has no table ${qualified}`);
    }
    const tables = emptyTables();
    const rows = await sql.query<{ name: TableName; row: Row }>(selects.join(" UNION ALL "));
    for (const { name, row } of rows) tables[name].push(row);
    return tables;
  } catch (error) {
    throw new UserError(`cannot read LiteLLM's database: ${messageOf(error)}`);
  } finally {
    await sql.close();
  }
}

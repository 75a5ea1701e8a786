import { Secret } from "../../../processor/src/base/secret.ts";
import { openPostgres } from "../../../processor/src/connections/postgres.ts";
import type { Server } from "../../support/servers.ts";

let databases = 0;

/** The address of a new database on the server. */
export async function emptyDatabase(postgres: Server): Promise<Secret> {
  const name = `ledger${++databases}`;
  const sql = openPostgres(new Secret(postgres.url));
  await sql.query(`CREATE DATABASE ${name}`).finally(() => sql.close());
  return new Secret(postgres.url.replace(/\w+$/, name));
}

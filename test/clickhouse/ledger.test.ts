import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { systemClock } from "../../processor/src/base/clock.ts";
import { Secret } from "../../processor/src/base/secret.ts";
import { type ClickHouse, openClickHouse } from "../../processor/src/connections/clickhouse.ts";
import { openBooks } from "../../processor/src/ledger/books.ts";
import { findCalls } from "../../processor/src/ledger/calls.ts";
import { clickHouseStore } from "../../processor/src/ledger/clickhouse-store.ts";
import { aWorker, ledgerContract } from "../../processor/src/ledger/contract.test-support.ts";
import { ingest } from "../../processor/src/ledger/ingest.ts";
import { totals } from "../../processor/src/ledger/totals.ts";
import { silentLog } from "../../processor/src/telemetry/log.ts";
import { aCall } from "../../processor/src/usage/calls.test-support.ts";
import { startClickHouse } from "../support/clickhouse.ts";
import { tempDir } from "../support/processes.ts";
import { type Server, startPostgres } from "../support/servers.ts";
import { emptyDatabase } from "../system/ledger/databases.ts";

let server: Server;
let postgres: Server;
let databases = 0;

beforeAll(async () => {
  [server, postgres] = await Promise.all([startClickHouse(), startPostgres()]);
}, 900_000);
afterAll(() => Promise.all([server.stop(), postgres.stop()]));

async function emptyPlace() {
  const name = `ledger${++databases}`;
  await openClickHouse(new Secret(server.url)).execute(`CREATE DATABASE ${name}`);
  return {
    dataDir: tempDir(),
    database: await emptyDatabase(postgres),
    clickHouse: new Secret(`${server.url}/${name}`),
  };
}

ledgerContract(emptyPlace);

test.each([1, 2, 5])("a call counts once when the reply to insert %i is lost", async (lostAt) => {
  const place = await emptyPlace();
  const books = await openBooks({ ...place, clock: systemClock, log: silentLog });
  const real = openClickHouse(place.clickHouse);
  let inserts = 0;
  const lossy: ClickHouse = {
    ...real,
    async execute(statement, settings, data) {
      await real.execute(statement, settings, data);
      if (data && ++inserts === lostAt) throw new Error("lost");
    },
  };
  const batch = aWorker().close(aCall());
  await expect(ingest({ ...books, store: await clickHouseStore(books.sql, lossy) }, [batch])).rejects.toThrow("lost");
  await ingest(books, [batch]);
  expect(await findCalls(books, {}, { limit: 9 })).toHaveLength(1);
  for (const by of ["day", "hour", "key", "run"] as const) {
    expect(await totals(books, { by: [by] })).toMatchObject([{ cost: 5_500_000_000n }]);
  }
  await books.sql.close();
});

test("a wrong password is named, and not shown", async () => {
  const query = openClickHouse(new Secret(server.url.replace("p%40ss", "planted"))).query("SELECT 1");
  await expect(query).rejects.toThrow(
    /^The server in "ledger.clickhouse" cannot be used: it answered 403(?!.*planted)/,
  );
});

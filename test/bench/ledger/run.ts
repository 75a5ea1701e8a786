/** `npm run bench:ledger -- [--calls 10000000] [--stores sqlite,postgres,clickhouse]`. docs/ledger.md has the method. */
import { parseArgs } from "node:util";
import { systemClock as clock } from "../../../processor/src/base/clock.ts";
import { Secret } from "../../../processor/src/base/secret.ts";
import { openNats } from "../../../processor/src/connections/nats.ts";
import { type Books, openBooks } from "../../../processor/src/ledger/books.ts";
import { findCalls } from "../../../processor/src/ledger/calls.ts";
import { chargeback } from "../../../processor/src/ledger/chargeback.ts";
import { ingest } from "../../../processor/src/ledger/ingest.ts";
import { parsePeriod } from "../../../processor/src/ledger/periods.ts";
import { totals } from "../../../processor/src/ledger/totals.ts";
import { silentLog as log } from "../../../processor/src/telemetry/log.ts";
import { MESSAGES_AT_ONCE, UsageStream } from "../../../processor/src/usage/stream.ts";
import { startClickHouse } from "../../support/clickhouse.ts";
import { tempDir } from "../../support/processes.ts";
import { startNats, startPostgres } from "../../support/servers.ts";
import { measureCallCost } from "./call-cost.ts";
import { MONTH, Traffic } from "./traffic.ts";

const { values } = parseArgs({
  options: { calls: { type: "string", default: "500000" }, stores: { type: "string", default: "sqlite,postgres" } },
});
const calls = Number(values.calls);
const CALLS_A_ROUND = 50_000;

/** Publishing is the workers' cost, so it is not timed. Nor is a last fetch that waits for more messages. */
async function fill(books: Books, stream: UsageStream, traffic: Traffic): Promise<number> {
  let [timedCalls, timedMs] = [0, 0];
  while (!traffic.done) {
    await stream.publish(traffic.next(CALLS_A_ROUND));
    while ((await stream.backlog()) >= MESSAGES_AT_ONCE) {
      const start = performance.now();
      await stream.consume(async (batches) => {
        await ingest(books, batches);
        for (const batch of batches) timedCalls += batch.entries.filter((entry) => entry.close).length;
      });
      timedMs += performance.now() - start;
    }
    if (process.stderr.isTTY) process.stderr.write(`${timedCalls} calls\r`);
  }
  while ((await stream.backlog()) > 0) await stream.consume((batches) => ingest(books, batches));
  return (timedCalls / timedMs) * 1000;
}

async function medianMs(work: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  while (times.length < 3) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return Math.round(times.sort((a, b) => a - b)[1] ?? 0);
}

async function measure(store: string): Promise<Record<string, number>> {
  const [natsServer, postgres, clickHouse] = await Promise.all([
    startNats(),
    store === "sqlite" ? undefined : startPostgres(["-c", "fsync=on"]),
    store === "clickhouse" ? startClickHouse() : undefined,
  ]);
  const addresses = {
    database: postgres && new Secret(postgres.url),
    clickHouse: clickHouse && new Secret(clickHouse.url),
  };
  const books = await openBooks({ dataDir: tempDir(), ...addresses, clock, log });
  const nats = openNats(new Secret(natsServer.url));
  try {
    const traffic = new Traffic(calls);
    const rate = await fill(books, new UsageStream({ nats, ledgerName: "bench", replicas: 1, log }), traffic);
    const { lines } = await chargeback(books, MONTH, {});
    const charged = lines.reduce((sum, line) => sum + line.cost, 0n);
    if (charged !== traffic.cost) throw new Error(`${store} charged ${charged}, and the calls cost ${traffic.cost}`);
    const month = parsePeriod(MONTH);
    return {
      "calls stored a second": Math.round(rate),
      "chargeback, ms": await medianMs(() => chargeback(books, MONTH, {})),
      "by day and team, ms": await medianMs(() => totals(books, { ...month, by: ["day", "team"] })),
      "by user, ms": await medianMs(() => totals(books, { ...month, by: ["user"] })),
      "an app's last calls, ms": await medianMs(() =>
        findCalls(books, { team: "team-7", app: "app-7" }, { limit: 50, newestFirst: true }),
      ),
    };
  } finally {
    await Promise.all([nats.close(), books.sql.close()]);
    await Promise.all([natsServer.stop(), postgres?.stop(), clickHouse?.stop()]);
  }
}

const stores = values.stores.split(",").filter(Boolean);
const unknown = stores.find((store) => !["sqlite", "postgres", "clickhouse"].includes(store));
if (unknown || !(calls >= 20_000)) throw new Error("Give at least 20000 calls, and sqlite, postgres or clickhouse.");
for (const [name, micros] of Object.entries(await measureCallCost())) {
  console.log(`${name}: ${micros.toFixed(1)} µs of CPU a call`);
}
for (const store of stores) console.log(`${store}, ${calls} calls:`, await measure(store));

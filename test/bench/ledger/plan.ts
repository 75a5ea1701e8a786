/** `npm run bench:plan -- [FOLDER]` times `sluice plan` over a million calls. A folder keeps its ledger for next time. */
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock as clock } from "../../../processor/src/base/clock.ts";
import { openBooks } from "../../../processor/src/ledger/books.ts";
import { ingest } from "../../../processor/src/ledger/ingest.ts";
import { silentLog as log } from "../../../processor/src/telemetry/log.ts";
import { ROOT } from "../../../scripts/lib/checkout.js";
import { tempDir } from "../../support/processes.ts";
import { MONTH, Traffic } from "./traffic.ts";

const CALLS = 1_000_000;
const dataDir = process.argv[2] ?? tempDir();

if (!existsSync(join(dataDir, "ledger.db"))) {
  const books = await openBooks({ dataDir, clock, log });
  for (const traffic = new Traffic(CALLS); !traffic.done; ) await ingest(books, [traffic.next(20_000)]);
  await books.sql.close();
}

const named = (count: number, entry: (index: number) => [string, object]) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => entry(index)));

function writeConfig(name: string, providers: string[]): string {
  const targets = providers.map((provider) => ({ provider, price: { input: provider.length, output: 10 } }));
  const config = {
    version: 1,
    dataDir,
    providers: { oa: { vendor: "openai", apiKey: "k" }, claude: { vendor: "anthropic", apiKey: "k" } },
    models: named(3, (model) => [`alias-${model}`, { targets }]),
    teams: named(50, (team) => [
      `team-${team}`,
      {
        budget: { usd: 1e6, per: "month", atLimit: "block" },
        apps: named(10, (app) => [`app-${app * 50 + team}`, { limits: { requestsPerMinute: 600 } }]),
      },
    ]),
  };
  writeFileSync(join(dataDir, name), JSON.stringify(config));
  return join(dataDir, name);
}

const [current, proposed] = [writeConfig("now.json", ["oa", "claude"]), writeConfig("new.json", ["claude", "oa"])];
const args = [join(ROOT, "scripts/sluice.js"), "plan", proposed, "--config", current, "--period", MONTH, "--json"];
const start = performance.now();
const { changes } = JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 26 }));
const moved = changes.reduce((sum: number, { calls }: { calls: number }) => sum + calls, 0);
if (moved !== CALLS) throw new Error(`${moved} calls would move, and all ${CALLS} should`);
console.log(`${CALLS} calls planned in ${((performance.now() - start) / 1000).toFixed(1)} s`);

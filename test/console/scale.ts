/**
 * `node test/console/scale.ts [ROWS]` times the pages over an embedded ledger of 10 million calls in 30 days: 500 apps,
 * each with 3 models and 20 users, and every call with a tag. Its tables are filled directly. The rollups always have
 * their full size, and ROWS of the calls, the newest, are there at their full rate.
 */
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { consoleFolder } from "../../processor/src/admin/console-files.ts";
import { DAY_MS, floorTo, HOUR_MS } from "../../processor/src/ledger/periods.ts";
import { aCall } from "../../processor/src/usage/calls.test-support.ts";
import { usageEvent } from "../../processor/src/usage/events.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort } from "../support/ports.ts";
import { waitFor } from "../support/processes.ts";
import { launchBrowser, openTab, settled, textWith } from "./browser.ts";

const CALLS = 10_000_000;
const ROWS = Number(process.argv[2] ?? CALLS);
const TOKEN = "admin-token-of-the-scale-run";
const PAGES = [
  "/",
  "/?period=30d",
  "/spend",
  "/spend?by=app",
  "/spend?by=tag",
  "/spend?by=user",
  "/spend?by=user&period=7d",
  "/spend?by=user&team=team-7",
  "/spend/budgets",
  "/spend/chargeback",
  "/providers",
  "/teams",
  "/teams/team-7",
  "/calls",
  "/calls?period=30d&failed=1",
  "/calls?period=30d&team=team-7",
  "/calls?period=30d&team=team-7&app=app-7",
  "/calls?period=30d&user=nobody",
  "/audit/flows",
];

/** SQL for the values of cell or call number `n`. The last third of a period's cells are those of a failing provider. */
const LABELS = {
  team: "'team-' || (n % 50)",
  app: "'app-' || (n % 500)",
  cost_center: "'team-' || (n % 50)",
  key: "'key-' || (n % 500)",
  model: "'alias-' || (n / 500 % 3)",
  provider_model: "'model-' || (n / 500 % 3)",
  user: "'user-' || (n % 500) || '-' || (n / 1500 % 20)",
  tag: "'feature=' || (n % 500 % 7)",
  line: "'usage'",
};

function fill(database: DatabaseSync, table: string, rows: number, values: Record<string, string>) {
  const columns = database.prepare(`SELECT name, type FROM pragma_table_info('${table}')`).all();
  const given = columns.map(({ name, type }) => ({ ...LABELS, ...values })[name] ?? (type === "BIGINT" ? "0" : "''"));
  database.exec(`WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ${rows})
    INSERT INTO ${table} SELECT ${given.join()} FROM numbers`);
}

function fillLedger(path: string) {
  const database = new DatabaseSync(path);
  database.exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  const now = Date.now();
  // No page reads more than 48 hours by the hour.
  for (const [table, grainMs, periods, cells] of [
    ["ledger_days", DAY_MS, 30, 3000],
    ["ledger_tags", DAY_MS, 30, 3000],
    ["ledger_hours", HOUR_MS, 48, 2250],
    ["ledger_people", DAY_MS, 30, 45_000],
  ] as const) {
    const calls = Math.round((CALLS * grainMs) / (30 * DAY_MS) / cells);
    fill(database, table, periods * cells, {
      start: `${floorTo(grainMs, now) - (periods - 1) * grainMs} + n / ${cells} * ${grainMs}`,
      cell: `printf('%022d', n % ${cells})`,
      provider: `iif(n % ${cells} < ${(cells * 2) / 3}, 'oa', 'claude')`,
      ...Object.fromEntries(["calls", "attempts", "input", "output", "duration_ms"].map((name) => [name, `${calls}`])),
      cost_micro: `${calls} * (1000 + n % 997)`,
    });
  }
  const at = `(${now} - (${ROWS} - n) * ${30 * DAY_MS} / ${CALLS})`;
  fill(database, "ledger_calls", ROWS, {
    id: `printf('%08x-%04x-7000-8000-%012x', ${at} >> 16, ${at} & 65535, n)`,
    started_at: at,
    status: "iif(n % 997 = 0, 500, 200)",
    event: `x'${Buffer.from(usageEvent.encode(aCall())).toString("hex")}'`,
  });
  database.close();
}

/** From Linux's ticks of 10 ms, in user and in kernel mode. */
function cpuMs(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

await consoleFolder();
const dir = mkdtempSync(join(tmpdir(), "sluice-"));
const listen = `127.0.0.1:${await freePort()}`;
const budget = { usd: 1000, per: "month", atLimit: "overrun" };
const account = { vendor: "openai-compatible", baseUrl: `http://${listen}/unused` };
const config = {
  admin: { listen, token: TOKEN },
  providers: { oa: account, claude: account },
  models: { chat: { targets: [{ provider: "oa" }] } },
  teams: Object.fromEntries(
    Array.from({ length: 50 }, (_, n) => [`team-${n}`, { budget, apps: { [`app-${n}`]: {} } }]),
  ),
};
await (await startGateway(config, { dir })).stop();
fillLedger(join(dir, ".sluice/ledger.db"));
const gateway = await startGateway(config, { dir });
const browser = await launchBrowser();
try {
  const { page } = await openTab(browser, `http://${listen}`);
  page.setDefaultTimeout(120_000);
  const pending = new Set();
  page.on("request", (request) => pending.add(request));
  page.on("requestfinished", (request) => pending.delete(request));
  page.on("requestfailed", (request) => pending.delete(request));
  async function load(path: string) {
    await page.goto(path);
    await settled(page);
    await waitFor(() => pending.size === 0, { timeoutMs: 120_000 });
    if ((await page.locator("[role=alert], .door").count()) > 0) throw new Error(`${path} did not load.`);
  }
  // Pages refresh themselves on intervals, which would count as loading.
  await page.addInitScript("window.setInterval = () => 0");
  await load(`/spend#token=${TOKEN}`);
  await textWith(page.locator(".stats"), "Calls9,990,000");
  console.log("ms from loading a page to its last answer from the API, and ms of the gateway's CPU meanwhile");
  for (const path of PAGES) {
    const cpuBefore = cpuMs(gateway.pid);
    await load(path);
    const tookMs = await page.evaluate<number>(
      `Math.max(...performance.getEntriesByType("resource").map((each) => each.responseEnd))`,
    );
    console.log([tookMs, cpuMs(gateway.pid) - cpuBefore].map((ms) => ms.toFixed(0).padStart(7)).join(""), path);
  }
} finally {
  await browser.close();
  await gateway.stop();
  rmSync(dir, { recursive: true });
}

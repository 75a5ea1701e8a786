import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { formatUsd, parseUsd } from "../../processor/src/base/money.ts";
import { startSimulator } from "../../processor/src/simulator/index.ts";
import { startGateway } from "../support/gateway.ts";
import { waitFor } from "../support/processes.ts";
import { inspect } from "../support/redis.ts";
import { startNats, startPostgres, startRedis } from "../support/servers.ts";
import { FAULTS } from "./faults.ts";
import { answer, costOfLine, PRICES, Traffic } from "./traffic.ts";

const REPLICAS = 2;
const WORKERS_EACH = 2;
/** Some 50 calls' worth. */
const TIGHT_USD = "1";
const SETTLE_LIMIT_MS = 120_000;

let simulator;
let rig;
let traffic;
let rows = [];

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0n);
const spendOf = (some) => sum(some.map((row) => parseUsd(row.costUsd)));
const billsByCall = () => Map.groupBy(simulator.bill, (line) => line.prompt.split(" ")[0]);

function configOf({ redis, nats, database }) {
  const block = (usd, more) => ({ usd, per: "month", atLimit: "block", ...more });
  const team = (name, budget, app) => [name, { budget, apps: { app: { keys: [`sk-${name}`], ...app } } }];
  const gpt = { provider: "openai", model: "gpt-chaos", price: PRICES["gpt-chaos"] };
  const claude = { provider: "anthropic", model: "claude-chaos", price: PRICES["claude-chaos"] };
  return {
    redis: { url: redis.url, timeout: "2s" },
    nats: nats.url,
    database: database.url,
    workers: WORKERS_EACH,
    org: { budget: block(100_000), limits: { concurrency: 10_000 } },
    providers: {
      openai: {
        vendor: "openai",
        apiKey: "sk-provider",
        baseUrl: `${simulator.url}/v1`,
        limits: { concurrency: 5000 },
      },
      anthropic: { vendor: "anthropic", apiKey: "sk-provider", baseUrl: simulator.url },
    },
    models: { "gpt-first": { targets: [gpt, claude] }, "claude-first": { targets: [claude, gpt] } },
    teams: Object.fromEntries([
      team("steady", [block(10_000), block(1000, { each: "user" })], { limits: { concurrency: 500 } }),
      ...FAULTS.map(({ name }) => team(name, block(TIGHT_USD))),
    ]),
  };
}

/** Every counter in Redis, by its key. */
function counters() {
  return inspect(rig.redis, async (client) => {
    const keys = [...(await client.keys("*}:*usd:*")), ...(await client.keys("*}:*concurrency:*"))];
    return new Map(await Promise.all(keys.map(async (key) => [key, await client.hgetall(key)])));
  });
}

async function expectCountersToEqualLedger() {
  const month = Date.parse(rows[0].time.slice(0, 7)) / 1000;
  const keysOf = ({ team, user }) => [
    `sluice:{org}:usd:month:${month}`,
    `sluice:{team=${team}}:usd:month:${month}`,
    ...(team === "steady" ? [`sluice:{team=${team}}:usd:month:user:"${user}":${month}`] : []),
  ];
  const ledger = {};
  for (const row of rows.filter(({ costUsd }) => costUsd !== "0"))
    for (const key of keysOf(row)) ledger[key] = String(BigInt(ledger[key] ?? 0) + parseUsd(row.costUsd));
  const spent = [...(await counters())].flatMap(([key, { spent }]) => (spent === "0" ? [] : [[key, spent]]));
  expect(Object.fromEntries(spent)).toEqual(ledger);
}

async function expectNothingHeld() {
  expect([...(await counters())].filter(([, { held }]) => held !== "0")).toEqual([]);
}

function expectOneRowEach() {
  const rowsByCall = Map.groupBy(rows, (row) => row.session);
  expect([...billsByCall().keys()].filter((name) => !rowsByCall.has(name))).toEqual([]);
  expect([...rowsByCall].filter(([name, some]) => name !== undefined && some.length > 1)).toEqual([]);
}

beforeAll(async () => {
  simulator = await startSimulator({ behaviour: answer });
  const [redis, nats, database] = await Promise.all([startRedis(), startNats(), startPostgres()]);
  rig = { redis, nats, database, gateways: [] };
  for (let count = 0; count < REPLICAS; count++) rig.gateways.push(await startGateway(configOf(rig)));
  traffic = new Traffic(rig.gateways);

  // Each tight budget is partly spent beforehand, so that forgetting its spend would show.
  await Promise.all(FAULTS.flatMap(({ name }) => Array.from({ length: 16 }, () => traffic.call(name))));
  await traffic.during(["steady"], 12, async () => {
    await delay(3_000);
    for (const fault of FAULTS) {
      traffic.fault = fault.name;
      await traffic.during([fault.name], 6, () => fault.run(rig).then(() => delay(7_000)));
    }
  });

  // The tests say what is wrong if this never comes to rest.
  await waitFor(
    async () => {
      await delay(2_000);
      rows = await rig.gateways[0].rows();
      expectOneRowEach();
      await Promise.all([expectCountersToEqualLedger(), expectNothingHeld()]);
      return true;
    },
    { timeoutMs: SETTLE_LIMIT_MS },
  ).catch(() => {});
}, 900_000);

afterAll(async () => {
  await Promise.all(rig.gateways.map((gateway) => gateway.stop()));
  await Promise.all([simulator.close(), rig.redis.stop(), rig.nats.stop(), rig.database.stop()]);
  const logs = join(tmpdir(), "sluice-chaos.log");
  writeFileSync(logs, rig.gateways.map((gateway) => gateway.output()).join("\n"));
  const spends = FAULTS.map(
    ({ name }) => `  ${name}: $${formatUsd(spendOf(rows.filter(({ team }) => team === name)))}`,
  );
  const summary = [
    `${traffic.outcomes.length} calls, ${billsByCall().size} billed, ${rows.length} rows`,
    `${rows.filter((row) => row.estimated).length} estimated, ${rows.filter((row) => row.status === 0).length} of them by a kill`,
    `ledger $${formatUsd(spendOf(rows))}, bill $${formatUsd(sum(simulator.bill.map(costOfLine)))}`,
    `the gateways' logs are in ${logs}`,
    `spent of each $${TIGHT_USD} budget:`,
  ];
  process.stdout.write(`\n${[...summary, ...spends].join("\n")}\n\n`);
});

test("the faults hit calls in flight", () => {
  const failures = new Set(rows.map((row) => (row.status === 0 ? "killed" : row.failure)));
  expect([...failures]).toEqual(expect.arrayContaining(["killed", "cancelled", "budget-spent"]));
  expect(rows.some(({ attempts }) => attempts.length > 1)).toBe(true);
});

test("every call that was billed has exactly one row", () => expectOneRowEach());

test("rows that are not estimates match the bill to the last digit", () => {
  const bills = billsByCall();
  const exact = rows.filter((row) => !row.estimated);
  expect(exact.length).toBeGreaterThan(rows.length / 2);
  const billed = (row) => formatUsd(sum((bills.get(row.session) ?? []).map(costOfLine)));
  expect(exact.filter((row) => row.costUsd !== billed(row)).map((row) => [billed(row), row])).toEqual([]);
});

test("the ledger knows of no gap", async () => {
  expect(await rig.gateways[0].cli("usage", "--gaps", "--json")).toMatchObject({ code: 0, stdout: "" });
});

test("counters equal the ledger", () => expectCountersToEqualLedger());

test("nothing is still held", () => expectNothingHeld());

test("a team with room in its budget is never refused", () => {
  expect(traffic.outcomes.filter(({ team, status }) => team === "steady" && status === 429)).toEqual([]);
});

test.each(FAULTS)(
  "$name: the budget runs out, and is not overspent beyond its bound",
  ({ name, startsInOutage = 0 }) => {
    const own = rows.filter(({ team }) => team === name);
    const limit = parseUsd(TIGHT_USD);
    const share = limit / BigInt(REPLICAS * WORKERS_EACH);
    const bound = spendOf(own.filter(({ status }) => status === 0)) + share * BigInt(startsInOutage);
    expect(spendOf(own)).toBeLessThanOrEqual(limit + bound);
    expect(traffic.outcomes.some(({ team, status }) => team === name && status === 429)).toBe(true);
    expect(spendOf(own)).toBeGreaterThan(limit / 2n);
  },
);

test.each(FAULTS.filter(({ kills }) => !kills))("$name: calls flow meanwhile", ({ name }) => {
  const calls = traffic.outcomes.filter(
    ({ team, fault, cancelled }) => team === "steady" && fault === name && !cancelled,
  );
  expect(calls.length).toBeGreaterThan(50);
  expect(calls.filter(({ status }) => status !== 200)).toEqual([]);
});

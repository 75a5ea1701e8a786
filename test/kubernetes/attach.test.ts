/** A second Envoy, which knows nothing but what `sluice attach` prints. SLUICE_ATTACHED_ENVOY names another version. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect, jest, test } from "@jest/globals";
import { findEnvoy } from "../../processor/src/base/binaries.ts";
import { Gate, startSimulator } from "../../processor/src/simulator/index.ts";
import { type Gateway, KEY, sluice, startGateway } from "../support/gateway.ts";
import { freePort, isListening } from "../support/ports.ts";
import { type Running, startProcess, tempDir, waitFor } from "../support/processes.ts";
import { documentsIn } from "./chart.ts";
import { CHAT, chatConfig, complete, steadyTraffic } from "./traffic.ts";

jest.setTimeout(900_000);

let simulator: Awaited<ReturnType<typeof startSimulator>>;
let gateway: Gateway, envoy: Running | undefined, attachPort: number;

beforeAll(async () => {
  [simulator, attachPort] = await Promise.all([startSimulator({}), freePort()]);
  const { providers, models } = chatConfig(simulator.url);
  gateway = await startGateway({
    attach: { listen: `127.0.0.1:${attachPort}` },
    providers,
    models: { ...models, inline: { ...models.chat, carry: "inline" } },
    identity: { rules: [{ when: { address: "127.0.0.1/32" }, team: "test", app: "app" }] },
  });
});
beforeEach(() => simulator.reset());
afterEach(() => envoy?.stop("SIGKILL"));
afterAll(async () => {
  await gateway.stop();
  await simulator.close();
});

async function attach(edit: (manager, resources) => void = () => {}) {
  const port = await freePort();
  const { stdout } = await sluice([
    "attach",
    "envoy",
    `--processor=127.0.0.1:${attachPort}`,
    `--listen=127.0.0.1:${port}`,
  ]);
  const [config] = documentsIn(stdout);
  const before = JSON.stringify(config);
  edit(config.static_resources.listeners[0].filter_chains[0].filters[0].typed_config, config.static_resources);
  const file = join(tempDir(), "envoy.yaml");
  writeFileSync(file, JSON.stringify(config) === before ? stdout : JSON.stringify(config));
  const binary = await findEnvoy(process.env.SLUICE_ATTACHED_ENVOY);
  envoy = startProcess(binary, ["-c", file, "--disable-hot-restart", "--concurrency", "1", "-l", "warn"]);
  await envoy.until(() => isListening(port));
  return `http://127.0.0.1:${port}`;
}

function doctor(url: string) {
  simulator.always(() => ({ text: "word ".repeat(40), paceMs: 40 }));
  return sluice(["doctor", url], { env: { SLUICE_KEY: KEY } });
}

const PASSED = { code: 0, stdout: expect.stringMatching(/^(ok .*\n){4}warn +metering: Call \S+ cost \$0\.0/) };

test("carries 20,000 calls without a failure, each with its row", async () => {
  const url = await attach();
  const { ids, failures } = await steadyTraffic(32, (i) => complete(url, KEY, { stream: i % 2 === 0 }), 20_000).done;
  expect(failures).toEqual([]);
  expect(new Set(ids).size).toBe(20_000);
  await gateway.row(ids[ids.length - 1]);
  expect((await gateway.rows()).map((row): string => row.id).sort()).toEqual(ids.sort());
});

test("carries a large request, and relays a model that asks for inline", async () => {
  const url = await attach();
  await complete(url, KEY, { messages: [{ role: "system", content: "x".repeat(5e6) }, ...CHAT.messages] });
  for (const stream of [false, true]) await complete(url, KEY, { model: "inline", stream });
  expect(simulator.received).toBe(3);
});

test("tells the processor who is calling, so that no key is needed", async () => {
  const reply = await fetch(`${await attach()}/v1/chat/completions`, { method: "POST", body: JSON.stringify(CHAT) });
  expect(await gateway.row(reply)).toMatchObject({ status: 200, team: "test", app: "app" });
});

test("doctor passes", async () => {
  expect(await doctor(await attach())).toMatchObject(PASSED);
});

test("doctor fails when the filter is taken out", async () => {
  const url = await attach((manager) => manager.http_filters.shift());
  expect(await doctor(url)).toMatchObject({ code: 1, stdout: expect.stringContaining("filter is not in its chain") });
  expect(simulator.received).toBe(0);
});

test("doctor fails when the processor cannot be reached", async () => {
  const closed = await freePort();
  const url = await attach((_, { clusters }) => {
    clusters[0].load_assignment.endpoints[0].lb_endpoints[0].endpoint.address.socket_address.port_value = closed;
  });
  expect(await doctor(url)).toMatchObject({ code: 1, stdout: expect.stringContaining("cannot reach the processor") });
});

test("Istio's patches are the parts that plain Envoy ran", async () => {
  const [[plain], [, filter]] = await Promise.all(
    [
      ["envoy", "--processor=b.a.svc:4002"],
      ["istio", "--gateway=a/g", "--service=a/b"],
    ].map(async (args) => documentsIn((await sluice(["attach", ...args])).stdout)),
  );
  const { listeners, clusters } = plain.static_resources;
  const { http_filters, route_config } = listeners[0].filter_chains[0].filters[0].typed_config;
  const { typed_per_filter_config } = route_config.virtual_hosts[0].routes[0];
  expect(filter.spec.configPatches.map(({ patch }) => patch.value)).toEqual([
    clusters[0],
    http_filters[0],
    { typed_per_filter_config },
  ]);
});

test("a stream outlasts the gRPC timeout that Envoy Gateway adds to the filter", async () => {
  const url = await attach((manager) => (manager.http_filters[0].typed_config.grpc_service.timeout = "0.5s"));
  expect(await doctor(url)).toMatchObject(PASSED);
});

test("SIGTERM lets attached streams finish", async () => {
  const url = await attach();
  const gate = new Gate("mid-output");
  simulator.always(() => ({ text: "one two three", gate }));
  const streams = Promise.all(Array.from({ length: 10 }, () => complete(url, KEY, { stream: true })));
  await Promise.race([gate.reached(10), streams]);
  const exited = gateway.signal("SIGTERM");
  await waitFor(async () => !(await isListening(attachPort)));
  gate.release();
  expect(await streams).toHaveLength(10);
  expect(await exited).toBe(0);
});

import { afterAll, beforeAll, beforeEach, describe, expect, jest, test } from "@jest/globals";
import { Gate, startSimulator } from "../../processor/src/simulator/index.ts";
import { createAuthority } from "../support/certificates.ts";
import { tempDir, waitFor } from "../support/processes.ts";
import { type Server, startNats, startPostgres, startRedis } from "../support/servers.ts";
import { type Release, render } from "./chart.ts";
import { localValues, type Pod, preparePod, secretsOf, startPod } from "./pod.ts";
import { chatConfig, complete, idsIn, steadyTraffic } from "./traffic.ts";

jest.setTimeout(400_000);

const USAGE = ["sluice", "usage", "--calls", "--json"];
const LONG = { stream: true, messages: [{ role: "user", content: "long" }] };

let simulator: Awaited<ReturnType<typeof startSimulator>>;
beforeAll(async () => {
  simulator = await startSimulator({ keys: ["sk-provider"] });
});
beforeEach(() => simulator.reset());
afterAll(() => simulator.close());

/** Streams that have begun, and go on only when the gate is released. */
async function openStreams(count: number, url: string, key: string, fields = {}) {
  const gate = new Gate("mid-output");
  simulator.always((request) => (request.prompt === "long" ? { text: "one two three", gate } : {}));
  const ids = Promise.all(Array.from({ length: count }, () => complete(url, key, { ...LONG, ...fields })));
  await Promise.race([gate.reached(count), ids]);
  return { gate, ids };
}

/** Runs the pod of `helm test`, with its Services' names resolved to these ports. */
async function helmTest(release: Release, ports: { clients: number; admin: number }, secrets = {}) {
  simulator.always(() => ({ text: "word ".repeat(40), paceMs: 25 }));
  const { containers } = await preparePod(release, release.get("Pod", "sluice-doctor").spec, { secrets });
  const [doctor] = containers;
  const resolved = doctor.spec.command.map((word: string) =>
    word
      .replace(/sluice\.sluice\.svc:\d+/, `127.0.0.1:${ports.clients}`)
      .replace(/sluice-admin\.sluice\.svc:\d+/, `127.0.0.1:${ports.admin}`),
  );
  const running = doctor.start(resolved);
  return { code: await running.exited, output: running.output() };
}

const PASSED = { code: 0, output: expect.stringMatching(/^(ok .*\n){4}ok .* is in the ledger\.\n$/) };

describe("the single pod, given one provider key", () => {
  const claim = tempDir();
  const model = { model: "gpt-5-mini" };
  let release: Release, pod: Pod, url: string, key: string, ports;

  beforeAll(async () => {
    const local = await localValues();
    const config = { providers: { openai: { baseUrl: `${simulator.url}/v1` } } };
    release = await render(local, { apiKeys: { openai: "sk-provider" }, config, shutdown: { delaySeconds: 1 } });
    [url, key, ports] = [`http://127.0.0.1:${local.ports.clients}`, secretsOf(release).SLUICE_KEY, local.ports];
    pod = await startPod(release, "sluice", { claim });
  });
  afterAll(() => pod?.terminate());

  test("passes the chart's own test", async () => {
    expect(await helmTest(release, ports)).toEqual(PASSED);
  });

  test.each(["envoy", "sluice"])("serves again once its killed %s container is restarted", async (name) => {
    pod.running[name].signalAll("SIGKILL");
    await pod.running[name].exited;
    await pod.start(name);
    await pod.ready();
    await expect(complete(url, key, model)).resolves.toBeDefined();
  });

  test("SIGTERM to both containers at once cuts no stream, and the next pod has every row", async () => {
    const streams = await openStreams(20, url, key, model);
    for (const { child } of Object.values(pod.running)) child.kill("SIGTERM");
    await waitFor(() => fetch(`${url}/healthz`).then(() => false, Boolean));
    streams.gate.release();
    const ids = await streams.ids;
    expect([await pod.running.envoy.exited, await pod.running.sluice.exited]).toEqual([0, 0]);

    pod = await startPod(release, "sluice", { claim });
    expect(idsIn((await pod.exec(...USAGE)).stdout)).toEqual(expect.arrayContaining(ids));
  });

  test("Envoy's container does not wait for a processor that is gone", async () => {
    pod.running.sluice.signalAll("SIGKILL");
    expect(await pod.running.envoy.stop("SIGTERM", 60_000)).toBe(0);
    expect(pod.running.envoy.output()).toContain("No processor is there to drain Envoy.");
  });
});

test("a pod serves TLS, and follows its certificate, a mounted key and its config as they change", async () => {
  const local = await localValues();
  const issue = (providerKey: string) => {
    const authority = createAuthority();
    const { cert, key } = authority.issue("127.0.0.1");
    return { front: { "tls.crt": cert, "tls.key": key, "ca.crt": authority.cert }, keys: { a: providerKey } };
  };
  const { providers, models } = chatConfig(simulator.url);
  const values = [
    local,
    { config: { providers }, rollOnConfigChange: false, shutdown: { delaySeconds: 0 } },
    { config: { providers: { local: { apiKey: "file:/etc/sluice/secrets/keys/a" } } } },
    { tls: { secretName: "front" }, secrets: { files: ["keys"] } },
  ];
  const release = await render(...values);
  const pod = await startPod(release, "sluice", { secrets: issue("sk-revoked") });
  try {
    const secrets = issue("sk-provider");
    pod.syncVolumes(await render(...values, { config: { models } }), secrets);
    await waitFor(async () => (await helmTest(release, local.ports, secrets)).code === 0, { timeoutMs: 120_000 });
    expect(await helmTest(release, local.ports, secrets)).toEqual(PASSED);
  } finally {
    await pod.terminate();
  }
});

describe("production", () => {
  const key = "sk-sluice-checks";
  const model = { model: "chat-default" };
  const started: Pod[] = [];
  let servers: Server[], secrets, admin;

  async function start(deployment: string) {
    const local = await localValues();
    const providers = { openai: { baseUrl: `${simulator.url}/v1` }, anthropic: { baseUrl: simulator.url } };
    const release = await render("production", local, { config: { providers }, shutdown: { delaySeconds: 5 } });
    const pod = await startPod(release, deployment, { secrets });
    started.push(pod);
    return { ...pod, release, ports: local.ports, url: `http://127.0.0.1:${local.ports.clients}` };
  }

  beforeAll(async () => {
    servers = await Promise.all([startRedis(), startNats(), startPostgres()]);
    const [REDIS_URL, NATS_URL, DATABASE_URL] = servers.map((server) => server.url);
    const keys = { OPENAI_API_KEY: "sk-provider", ANTHROPIC_API_KEY: "sk-provider", SLUICE_KEY: key };
    const own = { SLUICE_ADMIN_TOKEN: "an-admin-token-of-some-length", SLUICE_ENCRYPTION_KEY: "k".repeat(32) };
    secrets = {
      "sluice-env": { REDIS_URL, NATS_URL, DATABASE_URL, ...keys, ...own, SLUICE_PROMPT_HASH_KEY: "h".repeat(32) },
    };
    // The stream as an operator might make it: this one server cannot hold three copies.
    const connection = await (await import("nats")).connect({ servers: NATS_URL });
    await (await connection.jetstreamManager()).streams.add({ name: "SLUICE_USAGE", subjects: ["sluice.usage.v1.*"] });
    await connection.close();
    // Together, so that they migrate an empty database together.
    [, admin] = await Promise.all([start("sluice-ledger"), start("sluice-admin")]);
  });
  afterAll(async () => {
    await Promise.all(started.map((pod) => pod.terminate()));
    await Promise.all(servers.map((server) => server.stop()));
  });

  test("a rollout during long streams and steady traffic fails no call and loses no row", async () => {
    const [old, next] = await Promise.all([start("sluice"), start("sluice")]);
    let endpoints = [old.url, next.url];
    const traffic = steadyTraffic(8, (index) =>
      complete(endpoints[index % endpoints.length], key, { ...model, stream: index % 3 === 0 }),
    );
    const streams = await openStreams(50, old.url, key, model);
    await waitFor(() => traffic.ids.length > 100);

    const terminated = old.terminate();
    await waitFor(async () => !(await old.isReady()));
    await complete(old.url, key, model).then((id) => traffic.ids.push(id));
    endpoints = [next.url];
    await waitFor(() => fetch(`${old.url}/healthz`).then(() => false, Boolean));
    streams.gate.release();
    const long = await streams.ids;
    expect(await terminated).toEqual({ envoy: 0, sluice: 0 });
    const { ids, failures } = await traffic.stop();
    expect(failures).toEqual([]);

    const rows = async () => (await next.exec(...USAGE)).stdout;
    await waitFor(async () => idsIn(await rows()).length >= ids.length + long.length, { timeoutMs: 90_000 });
    const ledger = await rows();
    expect(idsIn(ledger).sort()).toEqual(ids.concat(long).sort());
    expect(ledger).not.toContain('"estimated":true');

    expect(await helmTest(next.release, { ...next.ports, admin: admin.ports.admin }, secrets)).toEqual(PASSED);
    const metrics = await fetch(`http://127.0.0.1:${next.ports.admin}/metrics`);
    expect(await metrics.text()).toContain("sluice_open_streams");
  });
});

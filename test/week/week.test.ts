/** A platform team's week, by the command line, under traffic that must never notice. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from "@jest/globals";
import { type Simulator, startSimulator } from "../../processor/src/simulator/index.ts";
import { type Admin, adminAt } from "../support/admin.ts";
import { sluice } from "../support/gateway.ts";
import { tempDir, waitFor } from "../support/processes.ts";
import { startCollector } from "../support/traces-collector.ts";
import { type Platform, ROOT_TOKEN, startPlatform } from "./platform.ts";
import { type Answer, ask, Traffic } from "./traffic.ts";

jest.setTimeout(240_000);

const APP_KEY = "planted-app-key";
const price = { input: 2, output: 10 };

describe.each([
  { name: "two replicas on Redis, NATS and PostgreSQL", replicated: true },
  { name: "one process with no servers", replicated: false },
])("$name", ({ replicated }) => {
  const traffic = new Traffic();
  const keyFile = join(tempDir(), "provider-key");
  /** Shown once, and never to be seen again. */
  const issued: string[] = [];
  const said: string[] = [];
  const delaysMs: Record<string, number> = {};
  let stable: Simulator;
  let canary: Simulator;
  let collector: Awaited<ReturnType<typeof startCollector>>;
  let platform: Platform;
  let api: Admin;
  let lead: string;
  let key: { id: string; secret: string };

  const settings = (canaryShare: number) => ({
    traces: { endpoint: collector.url, headers: { "x-api-key": "planted-collector-key" }, sample: "100%" },
    ledger: { promptHashKey: "planted-prompt-hash-key-of-some-length" },
    providers: {
      stable: {
        vendor: "openai",
        apiKey: `file:${keyFile}`,
        baseUrl: `${stable.url}/v1`,
        headers: { "x-proxy": "planted-header" },
      },
      canary: { vendor: "openai-compatible", baseUrl: `${canary.url}/v1`, headers: { "x-proxy": "env:PROXY_TOKEN" } },
    },
    models: {
      chat: {
        strategy: "weighted",
        targets: [
          { provider: "stable", model: "gpt-4o", price, weight: 100 - canaryShare },
          { provider: "canary", model: "next", price, weight: canaryShare },
        ],
      },
    },
    teams: { platform: { apps: { probe: { keys: [APP_KEY] } } } },
  });

  async function cli(words: string[], { token = ROOT_TOKEN, input }: { token?: string; input?: string } = {}) {
    const env = { SLUICE_ADMIN_URL: `http://${platform.admin.adminListen}`, SLUICE_ADMIN_TOKEN: token };
    const { code, stdout, stderr } = await sluice(words, { env, input });
    if (code !== 0) throw new Error(`sluice ${words.join(" ")}: ${stderr}`);
    said.push(stderr);
    if (!/^(issue|rotate|create)$/.test(words[1])) said.push(stdout);
    return stdout.trim();
  }

  async function newToken(name: string, role: string) {
    issued.push(await cli(["tokens", "create", name, role]));
    return issued.at(-1);
  }

  async function newKey(...words: string[]) {
    const reply = JSON.parse(await cli(["keys", ...words, "--json"], { token: lead }));
    issued.push(reply.secret);
    await everywhere(reply.secret, ({ status }) => status === 200);
    return { id: reply.key.id, secret: reply.secret };
  }

  /** Waits until every replica answers so, and notes how long that took. */
  async function everywhere(secret: string, holds: (answer: Answer) => boolean, what?: string) {
    const startMs = performance.now();
    await Promise.all(platform.replicas.map(({ url }) => waitFor(async () => holds(await ask(url, secret)))));
    if (what) delaysMs[what] = Math.round(performance.now() - startMs);
  }

  async function allCurrent(version?: number) {
    await waitFor(async () => {
      const { replicas } = await api.call("ConfigService.ListReplicas");
      const current = replicas.filter((it) => it.current && (version === undefined || it.version === `${version}`));
      return current.length === (replicated ? 3 : 1);
    });
  }

  const newest = async () => (await api.call("ConfigService.GetVersion")).version.number;
  const canaryShare = async (calls: number) =>
    (await traffic.next(calls)).filter(({ servedBy }) => servedBy?.startsWith("canary")).length / calls;

  beforeAll(async () => {
    [stable, canary] = await Promise.all([1, 2].map(() => startSimulator({ behaviour: { paceMs: 5 } })));
    collector = await startCollector();
    writeFileSync(keyFile, "planted-provider-key-one\n");
    platform = await startPlatform(replicated, settings(0), { PROXY_TOKEN: "planted-environment" });
    api = adminAt(platform.admin.adminListen, ROOT_TOKEN, (text) => said.push(text));
    await allCurrent();
    traffic.keys.add(APP_KEY);
    for (const { url } of platform.replicas) traffic.join(url);
  });

  afterEach(() => {
    if (traffic.failures.length > 0) throw new Error(`Calls failed: ${JSON.stringify(traffic.failures.slice(0, 3))}`);
  });

  afterAll(async () => {
    await traffic.stop();
    await platform?.stop();
    collector?.close();
    await Promise.all([stable.close(), canary.close()]);
    process.stderr.write(
      `${traffic.answers.length} calls. Until every replica followed, in ms: ${JSON.stringify(delaysMs)}\n`,
    );
  });

  test("a team is onboarded, and its owner makes an app and a key", async () => {
    await cli(["teams", "set", "support", "budget={usd: 500, per: month, atLimit: block}"]);
    lead = await newToken("support-lead", "owner:support");
    await cli(["apps", "set", "support/copilot", "models=[chat]", "limits.concurrency=50"], { token: lead });
    key = await newKey("issue", "support/copilot", "environment=production", "--expires-in", "90d");
    traffic.keys.add(key.secret);
    await traffic.next(20);
    expect(await cli(["keys", "list"], { token: lead })).toMatch(new RegExp(`${key.id} .* support/copilot +active`));
  });

  test("the key is rotated, and both work meanwhile", async () => {
    const old = key;
    key = await newKey("rotate", old.id, "--overlap", "1h");
    traffic.keys.add(key.secret);
    await traffic.next(20);
    await traffic.retire(old.secret);
    await cli(["keys", "set", old.id, "--expires-in", "0"], { token: lead });
    await everywhere(old.secret, ({ status }) => status === 401);
    expect(JSON.parse(await cli(["keys", "list", "--state", "expired", "--json"]))).toMatchObject({
      id: old.id,
      replacedBy: key.id,
    });
  });

  test("providers' keys are rotated: one in a file, and the team's own", async () => {
    const sentSince = async () => {
      await traffic.next(1);
      const start = stable.requests.length;
      await traffic.next(20);
      return [...new Set(stable.requests.slice(start).map(({ headers }) => `${headers.authorization}`))].sort().join();
    };
    for (const own of ["planted-team-key-one", "planted-team-key-two"]) {
      await cli(["credentials", "set", "stable", "--team", "support"], { token: lead, input: `${own}\n` });
      await allCurrent();
      expect(await sentSince()).toBe(`Bearer planted-provider-key-one,Bearer ${own}`);
    }
    writeFileSync(keyFile, "planted-provider-key-two\n");
    await waitFor(async () => (await sentSince()) === "Bearer planted-provider-key-two,Bearer planted-team-key-two");
  });

  test("a canary goes from 5% to 100%, and is rolled back", async () => {
    const before = await newest();
    platform.save(settings(5));
    await allCurrent(before + 1);
    const share = await canaryShare(400);
    expect(share).toBeGreaterThan(0);
    expect(share).toBeLessThan(0.15);

    platform.save(settings(100));
    await allCurrent(before + 2);
    expect(await canaryShare(40)).toBe(1);
    expect(await cli(["config", "diff"])).toContain(
      "- models.chat.targets[1].weight: 5\n+ models.chat.targets[1].weight: 100",
    );

    await cli(["config", "rollback", `${before}`, "--reason", "worse answers"]);
    await allCurrent(before + 3);
    expect(await canaryShare(40)).toBe(0);
    expect(await cli(["config", "history", "-n", "1"])).toContain(`roll back to version ${before}  worse answers`);
  });

  test("a kill switch moves the traffic, and is lifted", async () => {
    await api.call("SettingsService.SetSwitch", { kind: "provider", name: "stable", off: true, reason: "an incident" });
    await everywhere(key.secret, ({ servedBy }) => servedBy === "canary/next", "kill switch");
    expect(await canaryShare(40)).toBe(1);
    expect(await cli(["switch", "list"])).toMatch(/provider +stable +root .* an incident/);
    await cli(["switch", "on", "provider", "stable"]);
    await allCurrent();
    expect(await canaryShare(40)).toBe(0);
  });

  test("a spent budget is raised, once a second person approves", async () => {
    await cli(["teams", "set", "research", "budget={usd: 0, per: month, atLimit: block}"]);
    await cli(["apps", "set", "research/lab"]);
    const secret = await cli(["keys", "issue", "research/lab"]);
    issued.push(secret);
    const [ada, finance] = [await newToken("ada", "admin"), await newToken("cfo", "finance")];
    const { approvalId } = JSON.parse(
      await cli(["teams", "set", "research", "budget.usd=50", "--json"], { token: ada }),
    );
    await expect(cli(["approvals", "approve", approvalId], { token: ada })).rejects.toThrow("A second person");
    await everywhere(secret, ({ text }) => text.includes("budget"));
    expect(await cli(["approvals", "list"], { token: finance })).toContain("+ teams.research.budget.usd: 50");
    await cli(["approvals", "approve", approvalId], { token: finance });
    await everywhere(secret, ({ status }) => status === 200);
    expect(await cli(["budgets", "--team", "research"])).toMatch(/research +month +\$50\.0/);
  });

  test("the team's owner reads its usage, where a prompt has one hash on every replica", async () => {
    const hashes = new Set<string>();
    for (const { url } of platform.replicas) {
      const { id } = await ask(url, key.secret, false, "the same words");
      const row = await waitFor(() => cli(["usage", "--id", id, "--json"], { token: lead }));
      hashes.add(JSON.parse(row).promptHash);
    }
    expect([...hashes]).toEqual([expect.stringMatching(/^[\w-]{22}$/)]);
    expect(JSON.parse(await cli(["usage", "--by", "team", "--json"], { token: lead }))).toMatchObject({
      team: "support",
    });
  });

  let revoked: string;

  test("a leaked key is revoked", async () => {
    const leaked = await newKey("issue", "support/copilot");
    await api.call("KeyService.RevokeKey", { id: leaked.id, reason: "found in a public repository" });
    await everywhere(leaked.secret, ({ status }) => status === 401, "revocation");
    revoked = leaked.secret;
    expect((await ask(platform.replicas[0].url, revoked)).text).toContain("has been revoked");
  });

  /** Whatever the week has changed is still in force. */
  async function standingOf(url: string) {
    const [valid, leaked] = [await ask(url, key.secret), await ask(url, revoked)];
    return [valid.servedBy, leaked.status];
  }
  const STANDING = ["stable@support/gpt-4o", 401];

  if (replicated) {
    test("the control plane is lost piece by piece, and regained", async () => {
      const { servers, admin, replicas } = platform;
      await servers.nats.kill();
      const spare = await newKey("issue", "support/copilot");
      await api.call("KeyService.RevokeKey", { id: spare.id });
      await everywhere(spare.secret, ({ status }) => status === 401, "revocation without NATS");
      await servers.nats.start();

      await admin.stop("SIGKILL");
      await servers.postgres.stop();
      const newcomer = await platform.addReplica();
      expect(await standingOf(newcomer.url)).toEqual(STANDING);
      await newcomer.stop();

      await servers.nats.kill();
      await traffic.next(40);
      await traffic.leave(replicas[1].url);
      await replicas[1].stop();
      await replicas[1].start();
      expect(await standingOf(replicas[1].url)).toEqual(STANDING);
      traffic.join(replicas[1].url);
      await traffic.next(40);

      await Promise.all([servers.nats.start(), servers.postgres.start()]);
      await admin.start();
      await newKey("issue", "support/copilot");
      await allCurrent();
      expect((await cli(["config", "replicas"])).match(/processor +\d+ +yes/g)).toHaveLength(2);
    });
  } else {
    test("the process is restarted", async () => {
      const [node] = platform.replicas;
      await traffic.leave(node.url);
      await node.stop();
      await node.start();
      traffic.join(node.url);
      expect(await standingOf(node.url)).toEqual(STANDING);
    });
  }

  test("the audit log tells the week, and the ledger has every call", async () => {
    await traffic.stop();
    const exported = join(tempDir(), "audit.jsonl");
    const log = await cli(["audit", "export"]);
    const entries = log.split("\n").map((line) => JSON.parse(line).entry);
    expect(entries.map(({ action }) => action)).toEqual(
      expect.arrayContaining([
        "LoadFile",
        "FetchSecret",
        "DecryptCredential",
        "KeyService.RotateKey",
        "ConfigService.RollBack",
        "SettingsService.SetSwitch",
        "ConfigService.DecideApproval (denied)",
        "KeyService.RevokeKey",
      ]),
    );
    expect(entries.filter(({ approver }) => approver)).toMatchObject([{ actor: "token:ada", approver: "token:cfo" }]);
    expect(await cli(["audit", "verify"])).toContain("intact");
    writeFileSync(exported, log.replace("worse answers", "better answers"));
    expect(await sluice(["audit", "verify", "--file", exported])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("was changed"),
    });
    expect(await cli(["audit", "flows", "--provider", "canary", "--team", "support", "-n", "1"])).toMatch(
      /support\/copilot .* internal +canary\/next/,
    );

    expect(await cli(["audit", "flows", "--provider", "stable", "--team", "support", "-n", "1"])).toContain(
      "stable@support/",
    );

    const missing = new Set(traffic.answers.map(({ id }) => id));
    await waitFor(
      async () => {
        for (let pageToken = ""; pageToken !== undefined; ) {
          const page = await api.call("UsageService.ListCalls", { pageSize: 1000, pageToken });
          for (const { event } of page.calls ?? []) if (event.status === 200) missing.delete(event.id);
          pageToken = page.nextPageToken;
        }
        return missing.size === 0;
      },
      { timeoutMs: 120_000 },
    );
  });

  test("no secret has been logged, said, sent or stored", async () => {
    await Promise.all([
      cli(["config", "show"]),
      cli(["providers", "list"]),
      cli(["credentials", "list"]),
      cli(["tokens", "list"]),
    ]);
    const places = {
      replies: said,
      answers: traffic.answers.map(({ text }) => text),
      traces: collector.posts.map(({ body }) => body.toString("latin1")),
      ...(await platform.remains()),
    };
    const secret = new RegExp(["planted-[a-z-]+", ...issued].join("|"));
    for (const [place, texts] of Object.entries(places)) {
      expect([place, texts.flatMap((text) => secret.exec(text)?.[0] ?? [])]).toEqual([place, []]);
      // The search looks where the week's data is.
      if (place !== "answers") expect([place, texts.some((text) => text.includes("support"))]).toEqual([place, true]);
    }
    expect(Object.keys(places)).toHaveLength(replicated ? 9 : 5);
  });
});

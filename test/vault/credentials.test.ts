import { globSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { type Simulator, startSimulator } from "../../processor/src/simulator/index.ts";
import { type Admin, adminAt, adminSettings } from "../support/admin.ts";
import { type Gateway, startGateway } from "../support/gateway.ts";
import { tempDir, waitFor } from "../support/processes.ts";
import { startVault, type VaultServer } from "../support/vault.ts";

const LOCAL = { local: "file:.sluice/encryption.key" };
const TRANSIT = { vaultTransit: "transit/sluice" };
const keyFile = join(tempDir(), "app-key");
let vault: VaultServer;
let simulator: Simulator;
let gateway: Gateway;
let admin: Admin;
let config: object;

beforeAll(async () => {
  [vault, simulator] = await Promise.all([startVault(), startSimulator({ keys: ["sk-planted-own"] })]);
  await vault.api("sys/mounts/transit", { type: "transit" });
  await vault.api("transit/keys/sluice", {});
  await vault.api("secret/data/llm/openai", { data: { key: "sk-planted-shared" } });
  writeFileSync(keyFile, "app-planted-1");
  const settings = await adminSettings();
  admin = adminAt(settings.listen);
  await vault.api("secret/data/llm/admin", { data: { token: settings.token } });
  config = {
    admin: { ...settings, token: "vault:secret/llm/admin#token" },
    vault: { url: vault.url, appRole: await vault.appRole("sluice") },
    providers: { sim: { vendor: "openai", baseUrl: `${simulator.url}/v1`, apiKey: "vault:secret/llm/openai#key" } },
    models: { chat: { targets: [{ provider: "sim" }] } },
    teams: { test: { apps: { app: { keys: [`file:${keyFile}`] } } } },
  };
  gateway = await startGateway(config);
}, 600_000);
afterAll(() => Promise.all([gateway?.stop(), vault?.stop(), simulator?.close()]));

async function call(key = "app-planted-1", model = "chat") {
  const reply = await gateway.post(
    "/v1/chat/completions",
    { model, messages: [{ role: "user", content: "Hi" }] },
    { headers: { authorization: `Bearer ${key}` } },
  );
  await reply.text();
  return reply.status;
}

/** Saves these keys along with a new model, by which the change can be seen to be in force. */
function saveKeys(model: string, keys: object[]) {
  const target = { targets: [{ provider: "sim" }] };
  gateway.saveConfig({ ...config, encryption: { keys }, models: { chat: target, [model]: target } });
  return () => waitFor(async () => (await call(undefined, model)) === 200);
}

test("a stored credential moves from the default key to Vault transit, and no call fails", async () => {
  await admin.call("ProviderService.SetCredential", { provider: "sim", team: "test", apiKey: "sk-planted-own" });
  await waitFor(async () => (await call()) === 200);
  const statuses = new Set<number>();
  let moved = false;
  const traffic = waitFor(async () => statuses.add(await call()) && moved, { timeoutMs: 120_000 });

  saveKeys("too-early", [TRANSIT]);
  await waitFor(() => gateway.output().includes("which is not among encryption.keys"));
  await saveKeys("added", [LOCAL, TRANSIT])();
  await saveKeys("first", [TRANSIT, LOCAL])();
  expect(await gateway.cli("credentials", "reseal")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Resealed 1"),
  });
  await saveKeys("alone", [TRANSIT])();
  moved = true;
  await traffic;
  expect([...statuses]).toEqual([200]);

  await gateway.restart();
  expect(await call()).toBe(200);
});

test("an app's key follows its file", async () => {
  writeFileSync(keyFile, "app-planted-2");
  await waitFor(async () => (await call("app-planted-2")) === 200);
  expect(await call("app-planted-1")).toBe(401);
});

test("fetches are audited, and no value is in the log or the data folder", async () => {
  const audited = async () => JSON.stringify(await admin.call("AuditService.ListAuditEntries", { pageSize: 200 }));
  await waitFor(async () => (await audited()).includes("changed"));
  for (const words of ["vault:secret/llm/openai#key", `file:${keyFile}`, "DecryptCredential"])
    expect(await audited()).toContain(words);
  const stored = globSync(`${gateway.dir}/.sluice/**`).filter((path) => statSync(path).isFile());
  expect(stored.length).toBeGreaterThan(2);
  expect(stored.filter((path) => readFileSync(path).includes("planted"))).toEqual([]);
  expect(gateway.output() + (await audited())).not.toContain("planted");
});

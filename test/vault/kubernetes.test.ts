/** A gateway as a pod would be set up: callers and Vault both go by tokens from a real kube-apiserver. */
import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { requestJson } from "../../processor/src/connections/json-request.ts";
import { type Simulator, startSimulator } from "../../processor/src/simulator/index.ts";
import { createAuthority } from "../support/certificates.ts";
import { cleanEnv, type Gateway, KEY, startGateway } from "../support/gateway.ts";
import { freePort } from "../support/ports.ts";
import { type Running, startProcess, tempDir, waitFor } from "../support/processes.ts";
import { findProgram } from "../support/servers.ts";
import { startVault, type VaultServer } from "../support/vault.ts";

const authority = createAuthority();
const running: Running[] = [];
let cluster: string;
let vault: VaultServer;
let simulator: Simulator;
let gateway: Gateway;

function fileWith(text: string) {
  const path = join(tempDir(), "file");
  writeFileSync(path, text);
  return path;
}

async function kube(path: string, body?: object) {
  const headers = { authorization: "Bearer admin", "content-type": "application/json" };
  const { status, json } = await requestJson(cluster + path, {
    headers,
    body: body && JSON.stringify(body),
    caFile: authority.certFile,
  });
  if (status >= 300) throw new Error(`${path}: ${status}`);
  return json;
}

const ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts";
const tokenOf = async (account: string, ...audiences: string[]) =>
  (await kube(`${ACCOUNTS}/${account}/token`, { spec: { audiences } })).status.token;

async function startCluster() {
  const [etcd, apiserver] = await Promise.all([findProgram("etcd"), findProgram("kube-apiserver")]);
  const [store, peers, port] = [
    `http://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
    await freePort(),
  ];
  cluster = `https://127.0.0.1:${port}`;
  const { certFile, keyFile } = authority.issue("127.0.0.1");
  const signingKey = fileWith(
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }),
  );
  const start = (program: string, flags: object) =>
    running.unshift(
      startProcess(
        program,
        Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
        { env: cleanEnv() },
      ),
    );
  start(etcd, {
    "data-dir": tempDir(),
    "listen-client-urls": store,
    "advertise-client-urls": store,
    "listen-peer-urls": peers,
  });
  start(apiserver, {
    "etcd-servers": store,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "secure-port": port,
    "endpoint-reconciler-type": "none",
    "tls-cert-file": certFile,
    "tls-private-key-file": keyFile,
    "token-auth-file": fileWith("admin,admin,admin,system:masters\n"),
    "authorization-mode": "RBAC",
    "service-account-issuer": cluster,
    "service-account-key-file": signingKey,
    "service-account-signing-key-file": signingKey,
    "service-cluster-ip-range": "10.0.0.0/24",
  });
  await running[0].until(
    async () => (await kube("/readyz")) === undefined && kube("/api/v1/namespaces/default"),
    180_000,
  );
  for (const name of ["sluice", "cart"]) await kube(ACCOUNTS, { metadata: { name } });
}

beforeAll(async () => {
  [vault, simulator] = await Promise.all([startVault(), startSimulator(), startCluster()]);
  await vault.api("sys/auth/kubernetes", { type: "kubernetes" });
  await vault.api("auth/kubernetes/config", {
    kubernetes_host: cluster,
    kubernetes_ca_cert: authority.cert,
    token_reviewer_jwt: "admin",
    disable_local_ca_jwt: true,
  });
  await vault.api("auth/kubernetes/role/sluice", {
    bound_service_account_names: "sluice",
    bound_service_account_namespaces: "default",
    token_policies: "sluice",
  });
  await vault.api("secret/data/llm/openai", { data: { key: "sk-planted-1" } });

  const token = `file:${fileWith(await tokenOf("sluice"))}`;
  const account = { vendor: "openai", baseUrl: `${simulator.url}/v1` };
  gateway = await startGateway({
    log: { level: "debug" },
    vault: { url: vault.url, kubernetes: { role: "sluice", token }, refresh: "500ms", keepFor: "3s" },
    providers: {
      main: { ...account, apiKey: "vault:secret/llm/openai#key" },
      spare: { ...account, apiKey: "sk-spare" },
    },
    models: { chat: { targets: [{ provider: "main" }, { provider: "spare" }] } },
    teams: { default: { apps: { cart: {}, other: { keys: [KEY] } } } },
    identity: {
      issuers: { cluster: { url: cluster, audience: "sluice", caFile: authority.certFile, token } },
      rules: [
        { when: { issuer: "cluster" }, team: "{kubernetes.io.namespace}", app: "{kubernetes.io.serviceaccount.name}" },
      ],
    },
  });
}, 900_000);
afterAll(async () => {
  await Promise.all([gateway?.stop(), vault?.stop(), simulator?.close()]);
  for (const program of running) await program.stop("SIGKILL");
});

const call = (key = KEY) =>
  gateway.post(
    "/v1/chat/completions",
    { model: "chat", messages: [{ role: "user", content: "Hi" }] },
    { headers: { authorization: `Bearer ${key}` } },
  );

/** Calls until the provider gets that key, and returns every status that was seen. */
async function statusesUntil(providerKey: string) {
  const statuses = new Set<number>();
  await waitFor(async () => {
    statuses.add((await call()).status);
    return simulator.requests.at(-1)?.headers.authorization === `Bearer ${providerKey}`;
  });
  return [...statuses];
}

test("a service account's token names its app, if it was made for Sluice", async () => {
  const reply = await call(await tokenOf("cart", "sluice"));
  expect(reply.ok || (await reply.text())).toBe(true);
  expect(await gateway.row(reply)).toMatchObject({ team: "default", app: "cart", servedBy: "main/chat" });
  expect(await (await call(await tokenOf("cart"))).text()).toContain("another audience");
});

test("no call fails while a key is rotated in Vault, runs out in an outage, and returns", async () => {
  await vault.api("secret/data/llm/openai", { data: { key: "sk-planted-2" } });
  expect(await statusesUntil("sk-planted-2")).toEqual([200]);
  vault.pause();
  expect(await statusesUntil("sk-spare")).toEqual([200]);
  vault.resume();
  expect(await statusesUntil("sk-planted-2")).toEqual([200]);
  expect(gateway.output()).toContain("a secret has run out");
  expect(gateway.output()).not.toMatch(/planted|hvs\.|eyJ/);
});

test("sluice doctor reads Vault, and sluice check does when it is strict", async () => {
  expect(await gateway.cli("doctor")).toMatchObject({ stdout: expect.stringMatching(/^ok .*main/m), stderr: "" });
  expect(await gateway.cli("check")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("has not been read from Vault"),
  });
  expect(await gateway.cli("check", "--strict")).toMatchObject({ code: 0, stderr: "" });
});

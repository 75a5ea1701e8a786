import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { type Simulator, startSimulator } from "../../processor/src/simulator/index.ts";
import { createAuthority, type KeyPair } from "../support/certificates.ts";
import { type Gateway, KEY, sluice, startGateway } from "../support/gateway.ts";
import { cliLogin, type IdentityProvider, startIdentityProvider } from "../support/oidc.ts";
import { tempDir, waitFor } from "../support/processes.ts";

const CART = "spiffe://mesh/ns/shop/sa/cart";
const authority = createAuthority();
const keyFile = join(tempDir(), "provider-key");
const clientCaFile = join(tempDir(), "clients.pem");
const env = { XDG_CONFIG_HOME: tempDir(), NODE_EXTRA_CA_CERTS: authority.certFile };
let idp: IdentityProvider;
let simulator: Simulator;
let gateway: Gateway;
/** The scopes that the ledger must show, by request id. Reading it is slow, so the last test does that for all. */
const attributed = new Map<string, object>();

beforeAll(async () => {
  [idp, simulator] = await Promise.all([
    startIdentityProvider(),
    startSimulator({ keys: ["sk-planted-1", "sk-planted-2"] }),
  ]);
  writeFileSync(clientCaFile, authority.cert);
  writeFileSync(keyFile, "sk-planted-1\n");
  const { certFile, keyFile: tlsKey } = authority.issue("127.0.0.1");
  const provider = { vendor: "openai", baseUrl: `${simulator.url}/v1`, apiKey: `file:${keyFile}` };
  gateway = await startGateway({
    log: { level: "debug" },
    tls: { certFile, keyFile: tlsKey, clientCaFile },
    providers: { sim: provider },
    models: { chat: { targets: [{ provider: "sim" }] }, inline: { carry: "inline", targets: [{ provider: "sim" }] } },
    teams: {
      test: { apps: { app: { keys: [KEY] } } },
      eng: { apps: { agents: {} } },
      shop: { apps: { cart: {}, till: {}, closed: { disabled: true } } },
    },
    identity: {
      issuers: { sso: { url: idp.url, audience: "sluice-cli" } },
      trustedProxies: ["spiffe://mesh/ns/edge/sa/*"],
      login: { issuer: "sso", clientId: "sluice-cli" },
      rules: [
        { when: { issuer: "sso", claims: { groups: "engineers" } }, team: "eng", app: "agents", user: "{email}" },
        { when: { uri: "spiffe://mesh/ns/{ns}/sa/{sa}" }, team: "{ns}", app: "{sa}" },
        { when: { dns: "*.shop.example", address: "10.0.0.0/8" }, team: "shop", app: "cart" },
        {
          when: { dns: "{store}.shop.example", subject: "CN=*", address: "127.0.0.0/8" },
          team: "shop",
          app: "till",
          tenant: "{store}",
        },
      ],
    },
  });
});
afterAll(() => Promise.all([gateway?.stop(), idp?.close(), simulator?.close()]));

async function call(headers: Record<string, string>, client?: KeyPair, model = "chat") {
  const options = { method: "POST", headers, ca: authority.cert, cert: client?.cert, key: client?.key, agent: false };
  const body = JSON.stringify({ model, messages: [{ role: "user", content: "Hi" }] });
  const [reply] = await once(request(`${gateway.url}/v1/chat/completions`, options).end(body), "response");
  return { status: reply.statusCode, id: reply.headers["x-gateway-request-id"], body: await text(reply) };
}

async function servedAs(scopes: object, ...args: Parameters<typeof call>) {
  const { status, id, body } = await call(...args);
  attributed.set(id, scopes);
  return status === 200 || body;
}

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const token = (claims = {}) => idp.token({ ...idp.person, aud: "sluice-cli", ...claims });
const KIM = { team: "eng", app: "agents", user: "kim@example.com" };
const refused = (status: number, reason: string) => ({ status, body: expect.stringContaining(reason) });

describe("tokens", () => {
  test("one names its person, whatever the request says and whatever else is sent as a key", async () => {
    expect(await servedAs(KIM, { ...bearer(await token()), "x-gateway-user": "lee" })).toBe(true);
    expect(await servedAs(KIM, { ...bearer("sk-from-the-environment"), "x-api-key": await token() })).toBe(true);
  });

  test("a rotation at the issuer fails no call", async () => {
    idp.rotate();
    expect(await servedAs(KIM, bearer(await token()))).toBe(true);
  });

  test("a bad one is refused with the reason, even beside a good certificate", async () => {
    expect(await call(bearer(await token({ exp: 1 })), authority.issue(CART))).toMatchObject(refused(401, "expired"));
    expect(await call(bearer(await token({ iss: "https://other.example" })))).toMatchObject(refused(401, "issuer"));
    expect(await call(bearer(await token({ groups: ["sales"] })))).toMatchObject(refused(403, "no rule"));
  });
});

describe("certificates", () => {
  const forwarded = { "x-forwarded-client-cert": `Hash=ab;Subject="";URI=${CART}` };

  test("a SPIFFE id names the app, in spite of a placeholder key; a real key comes first", async () => {
    expect(await servedAs({ team: "shop", app: "cart" }, bearer("unused"), authority.issue(CART))).toBe(true);
    expect(await servedAs({ team: "test", app: "app" }, bearer(KEY), authority.issue(CART))).toBe(true);
  });

  test("a rule can ask for a name, a subject and an address", async () => {
    expect(await servedAs({ app: "till", tenant: "oslo" }, {}, authority.issue("oslo.shop.example"))).toBe(true);
  });

  test("another authority's is refused, and one that maps to nothing is told so", async () => {
    await expect(call({}, createAuthority().issue(CART))).rejects.toThrow();
    expect(await call({}, authority.issue("spiffe://mesh/ns/shop/sa/new"))).toMatchObject(refused(403, "shop/new"));
    expect(await call({}, authority.issue("spiffe://other/x"))).toMatchObject(refused(401, "spiffe://other/x"));
  });

  test("an authority that is added to the file is trusted without a restart", async () => {
    const next = createAuthority("Next authority");
    const client = next.issue(CART);
    writeFileSync(clientCaFile, authority.cert + next.cert);
    expect(await waitFor(() => call({}, client))).toMatchObject({ status: 200 });
  });

  test("an app's kill switch stops those who have no key", async () => {
    expect(await call({}, authority.issue("spiffe://mesh/ns/shop/sa/closed"))).toMatchObject(
      refused(403, "switched off"),
    );
  });

  test("a forwarded one counts only from a trusted proxy, and goes no further", async () => {
    const proxy = authority.issue("spiffe://mesh/ns/edge/sa/gateway");
    expect(await servedAs({ app: "cart" }, forwarded, proxy, "inline")).toBe(true);
    expect(simulator.requests.at(-1)?.headers["x-forwarded-client-cert"]).toBeUndefined();
    expect(await servedAs({ app: "till" }, forwarded, authority.issue("spiffe://mesh/ns/shop/sa/till"))).toBe(true);
    expect(await call(forwarded)).toMatchObject({ status: 401 });
    expect(await call({}, proxy)).toMatchObject({ status: 401 });
  });
});

test.each(["--no-browser", "--device"])(
  "sluice login %s gives a token that calls work with, until logout",
  async (flag) => {
    const login = await cliLogin(`${gateway.url}/v1`, env, flag);
    expect(login).toEqual({ code: 0, output: expect.stringContaining("Signed in as kim@example.com") });
    expect(login.output).not.toMatch(/eyJ|planted/);

    const { stdout } = await sluice(["token"], { env: { ...env, SLUICE_URL: gateway.url } });
    expect(await servedAs(KIM, bearer(stdout.trim()))).toBe(true);
    await sluice(["logout", gateway.url], { env });
    expect(idp.sessions).toBe(0);
    expect(await sluice(["token", gateway.url], { env })).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("sluice login"),
    });
  },
);

test("a provider key that changes in its file is used, and no call fails meanwhile", async () => {
  writeFileSync(keyFile, "sk-planted-2\n");
  const statuses = new Set();
  await waitFor(async () => {
    statuses.add((await call(bearer(KEY))).status);
    return simulator.requests.at(-1)?.headers.authorization === "Bearer sk-planted-2";
  });
  expect([...statuses]).toEqual([200]);
});

test("the ledger has each call under its identity, and the log has no token or key", async () => {
  await gateway.signal("SIGTERM");
  const rows = await gateway.rows();
  expect([...attributed.keys()].map((id) => rows.find((row) => row.id === id))).toMatchObject([...attributed.values()]);
  expect(gateway.output()).toContain("a secret has changed");
  expect(gateway.output() + JSON.stringify(rows)).not.toMatch(/eyJ|planted/);
});

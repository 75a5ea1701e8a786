import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { adminAt, adminSettings } from "../support/admin.ts";
import { type Gateway, sluice, startGateway } from "../support/gateway.ts";
import { cliLogin, type IdentityProvider, signIn, startIdentityProvider } from "../support/oidc.ts";
import { tempDir, waitFor } from "../support/processes.ts";

const OWNER = { group: "engineers", role: "owner", team: "test" };
const AUDITOR = { user: "kim@example.com", role: "auditor" };
let idp: IdentityProvider;
let gateway: Gateway;
let admin: { listen: string };
let url: string;

const config = (roles: object[], more = {}) => ({
  admin,
  log: { level: "debug" },
  identity: { issuers: { sso: { url: idp.url } }, signIn: { ...idp.signInSettings(url, roles), ...more } },
});

beforeAll(async () => {
  [idp, admin] = await Promise.all([startIdentityProvider(), adminSettings()]);
  url = `http://${admin.listen}`;
  gateway = await startGateway(config([OWNER, AUDITOR]));
});
afterAll(() => Promise.all([gateway?.stop(), idp?.close()]));

async function whoAmI(headers: Record<string, string>) {
  const init = { method: "POST", body: "{}", headers: { "content-type": "application/json", ...headers } };
  const reply = await fetch(`${url}/sluice.admin.v1.AccessService/WhoAmI`, init);
  return { status: reply.status, ...(await reply.json()) };
}

async function signInAs(person: object | undefined) {
  const usual = idp.person;
  idp.person = person;
  const { reply, cookie } = await signIn(url).finally(() => (idp.person = usual));
  return { status: reply.status, text: await reply.text(), cookie };
}

test("a browser signs in, lands where it was going, has its groups' roles, and is audited", async () => {
  expect(await (await fetch(`${url}/auth/status`)).json()).toEqual({ signIn: true });
  const { reply, cookie } = await signIn(url, "/keys?team=test");
  expect(reply.headers.get("location")).toBe(`${url}/keys?team=test`);
  expect(reply.headers.getSetCookie()[0]).toMatch(/HttpOnly; SameSite=Strict$/);
  expect(await whoAmI({ cookie })).toMatchObject({
    actor: "user:kim@example.com",
    grants: [{ role: "owner", team: "test" }, { role: "auditor" }],
  });
  expect(JSON.stringify(await adminAt(admin.listen).call("AuditService.ListAuditEntries"))).toContain('"sign-in"');

  const out = await fetch(`${url}/auth/logout`, { method: "POST", headers: { cookie } });
  expect(out.headers.getSetCookie()).toEqual([expect.stringMatching(/^sluice-session=; Max-Age=0/)]);
});

test.each(["https://other.example/", "//other.example", "/\\other.example", "javascript:1"])(
  "next=%s leads home",
  async (next) => {
    expect((await signIn(url, next)).reply.headers.get("location")).toBe(`${url}/`);
  },
);

test("a cookie is no good from another site, or altered", async () => {
  const { cookie } = await signIn(url);
  expect(await whoAmI({ cookie, origin: "http://127.0.0.1:1" })).toMatchObject({ status: 403 });
  expect(await whoAmI({ cookie, "sec-fetch-site": "same-site" })).toMatchObject({ status: 403 });
  expect(await whoAmI({ cookie: cookie.replace("=", "=AAAA") })).toMatchObject({ status: 401 });
});

test("a sign-in that another browser began is refused", async () => {
  const begin = () => fetch(`${url}/auth/login`, { redirect: "manual" });
  const callback = (await fetch((await begin()).headers.get("location"), { redirect: "manual" })).headers.get(
    "location",
  );
  for (const cookie of ["", (await begin()).headers.getSetCookie()[0].split(";")[0]]) {
    expect((await fetch(callback, { redirect: "manual", headers: { cookie } })).status).toBe(401);
  }
});

test.each([
  { person: { sub: "2", email: "lee@example.com", groups: ["sales"] }, says: "in no group that has a role" },
  { person: { sub: "3", email: "kim@example.com", email_verified: false }, says: 'verified "email"' },
  { person: undefined, says: "access_denied" },
])("no session begins: $says", async ({ person, says }) => {
  expect(await signInAs(person)).toMatchObject({ cookie: "", text: expect.stringContaining(says) });
});

test("hundreds of groups do not overflow the cookie", async () => {
  const groups = [...Array.from({ length: 300 }, () => crypto.randomUUID()), "engineers"];
  const { cookie } = await signInAs({ sub: "4", email: "many@example.com", groups });
  expect(await whoAmI({ cookie })).toMatchObject({ grants: [{ role: "owner" }] });
});

test("the CLI's token opens the API, and a token for calls does not", async () => {
  const env = { XDG_CONFIG_HOME: tempDir() };
  await cliLogin(url, env);
  expect(await sluice(["whoami", "--admin-url", url], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("user:kim@example.com"),
  });
  const forCalls = await idp.token({ ...idp.person, aud: "sluice-cli" });
  expect(await whoAmI({ authorization: `Bearer ${forCalls}` })).toMatchObject({ status: 401 });
});

test("open sessions follow changes to the roles, the lifetime and the key", async () => {
  const { cookie } = await signIn(url);
  const after = (more: object, status: number) => {
    gateway.saveConfig(config([AUDITOR], more));
    return waitFor(async () => {
      const who = await whoAmI({ cookie });
      return who.status === status && who;
    });
  };
  await after({ sessionLifetime: "1ms" }, 401);
  expect((await after({}, 200)).grants).toEqual([{ role: "auditor" }]);
  await after({ sessionKey: randomBytes(32).toString("hex") }, 401);
  expect(gateway.output()).not.toMatch(/planted|eyJ/);
});

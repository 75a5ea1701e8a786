import { afterEach, beforeEach, expect, test } from "@jest/globals";
import { SignJWT, UnsecuredJWT } from "jose";
import { type IdentityProvider, startIdentityProvider } from "../../../test/support/oidc.ts";
import { waitFor } from "../../../test/support/processes.ts";
import { VirtualClock } from "../../../test/support/virtual-clock.ts";
import { Secret } from "../base/secret.ts";
import { identityFields } from "../config/sections/identity.ts";
import { silentLog } from "../telemetry/log.ts";
import { Issuer } from "./issuer.ts";
import { Rules } from "./rules.ts";
import { TokenCallers } from "./token-callers.ts";

const KIM = { team: "t", app: "a", user: "kim" };
let clock: VirtualClock;
let idp: IdentityProvider;

beforeEach(async () => {
  clock = new VirtualClock();
  idp = await startIdentityProvider(() => clock.now());
});
afterEach(() => idp.close());

function open(settings: object = {}) {
  const { issuers, rules } = identityFields.identity.unwrap().parse({
    issuers: { sso: { url: idp.url, audience: "sluice", ...settings } },
    rules: [{ when: { issuer: "sso" }, team: "t", app: "a", user: "{sub}" }],
  });
  const issuer = new Issuer("sso", issuers.sso, {
    secret: (text) => new Secret(text),
    resolvePath: String,
    clock,
    log: silentLog,
  });
  return new TokenCallers([issuer], new Rules(rules), clock);
}
const token = (claims: object = {}) => idp.token({ aud: "sluice", sub: "kim", ...claims });
const readings = () => idp.requests.filter((path) => path === "/keys").length;
const refused = (reason: string) => ({ status: 401, message: expect.stringContaining(reason) });
const settled = () => waitFor(() => clock.pendingTimers > 0);

test.each([
  { claims: { aud: "other" }, reason: "another audience" },
  { claims: { aud: undefined }, reason: 'no "aud"' },
  { claims: { exp: 1 }, reason: "expired" },
  { claims: { exp: undefined }, reason: 'no "exp"' },
  { claims: { nbf: 4e9 }, reason: '"nbf"' },
])("refuses a token: $reason", async ({ claims, reason }) => {
  expect(await open().identify(await token(claims))).toMatchObject(refused(reason));
});

test("refuses other algorithms, no signature, and claims that were changed", async () => {
  const claims = { iss: idp.url, aud: "sluice", sub: "kim", exp: 4e9 };
  const callers = open();
  const shared = await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(Buffer.alloc(32));
  expect(await callers.identify(shared)).toMatchObject(refused("algorithm"));
  expect(await callers.identify(new UnsecuredJWT(claims).encode())).toMatchObject(refused("algorithm"));
  expect(await open({ algorithms: ["RS256"] }).identify(await token())).toMatchObject(refused("algorithm"));
  const changed = (await token()).split(".").with(1, shared.split(".")[1]).join(".");
  expect(await callers.identify(changed)).toMatchObject(refused("signature"));
  expect(await callers.identify(await token({ iss: `${idp.url}/` }))).toBeUndefined();
});

test("a token is checked once, and remembered no longer than it lasts", async () => {
  const [callers, short] = [open(), await token({ exp: clock.now() / 1000 + 60 })];
  const first = await callers.identify(short);
  expect(first).toEqual(KIM);
  await clock.advance(89_000);
  expect(await callers.identify(short)).toBe(first);
  await clock.advance(1000);
  expect(await callers.identify(short)).toMatchObject(refused("expired"));
});

test("a new key works at once, and many tokens share one reading", async () => {
  const callers = open();
  await callers.identify(await token());
  idp.rotate();
  const tokens = await Promise.all(Array.from({ length: 20 }, () => token()));
  expect(await Promise.all(tokens.map((each) => callers.identify(each)))).toEqual(tokens.map(() => KIM));
  expect(readings()).toBe(2);

  idp.rotate();
  const waiting = callers.identify(await token());
  await waitFor(() => clock.pendingTimers === 2);
  expect(readings()).toBe(2);
  await clock.advance(1000);
  expect(await waiting).toEqual(KIM);
});

test("a withdrawn key takes its remembered tokens with it", async () => {
  const [callers, old] = [open(), await token()];
  expect(await callers.identify(old)).toEqual(KIM);
  idp.rotate();
  idp.withdrawOldKeys();
  await clock.advance(5 * 60_000);
  await settled();
  expect(await callers.identify(old)).toMatchObject(refused("does not list"));
});

test("the last keys serve while the issuer is down", async () => {
  const callers = open();
  await callers.identify(await token());
  idp.down = true;
  await clock.advance(5 * 60_000);
  await settled();
  expect(await callers.identify(await token())).toEqual(KIM);
});

test("with no keys yet, callers are told to try again, and it recovers by itself", async () => {
  idp.down = true;
  const callers = open();
  expect(await callers.identify(await token())).toMatchObject({ status: 503, code: "issuer_unavailable" });
  idp.down = false;
  await clock.advance(2000);
  await settled();
  expect(await callers.identify(await token())).toEqual(KIM);
});

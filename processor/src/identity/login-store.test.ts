import { globSync, statSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "@jest/globals";
import { type IdentityProvider, startIdentityProvider } from "../../../test/support/oidc.ts";
import { tempDir } from "../../../test/support/processes.ts";
import { VirtualClock } from "../../../test/support/virtual-clock.ts";
import { browserFlow } from "./login-flows.ts";
import { clientFor, gatewayUrl, LoginStore } from "./login-store.ts";

const MINUTE = 60_000;
let clock: VirtualClock;
let idp: IdentityProvider;
let home: string;
const store = () => new LoginStore("https://llm.example", { XDG_CONFIG_HOME: home }, clock);

beforeEach(async () => {
  [clock, home] = [new VirtualClock(), tempDir()];
  idp = await startIdentityProvider(() => clock.now());
});
afterEach(() => idp.close());

async function login(browse = (url: string): Promise<unknown> => fetch(url)) {
  const offer = { issuer: idp.url, clientId: "sluice-cli", scopes: ["openid", "offline_access"], token: "id" as const };
  const flow = {
    client: await clientFor(offer),
    scopes: offer.scopes,
    clock,
    invite: (url: string) => void browse(url),
  };
  return store().save(offer, await browserFlow(flow, 0)).token;
}

test("a token is renewed before an agent's copy could expire, once however many ask", async () => {
  const first = await login();
  expect(statSync(globSync(`${home}/sluice/logins/*`)[0]).mode & 0o777).toBe(0o600);
  await clock.advance(53 * MINUTE);
  expect(await store().freshToken()).toBe(first);
  await clock.advance(2 * MINUTE);
  const renewed = new Set(await Promise.all([1, 2, 3].map(() => store().freshToken())));
  expect(renewed.size).toBe(1);
  expect(renewed).not.toContain(first);
  expect(idp.requests.filter((path) => path === "/token")).toHaveLength(2);
});

test("a token serves out its time while the provider is down", async () => {
  const first = await login();
  idp.down = true;
  await clock.advance(59 * MINUTE);
  expect(await store().freshToken()).toBe(first);
  await clock.advance(MINUTE);
  await expect(store().freshToken()).rejects.toThrow("answered 503");
});

test("a login that the provider has ended says what to run", async () => {
  await login();
  idp.endSessions();
  await clock.advance(60 * MINUTE);
  await expect(store().freshToken()).rejects.toThrow("invalid_grant. Run: sluice login https://llm.example");
});

test("a stray request to the port is ignored, and a refusal is reported", async () => {
  idp.person = undefined;
  const strayFirst = async (url: string) => {
    await fetch(`${new URL(url).searchParams.get("redirect_uri")}?code=x&state=y`);
    return fetch(url);
  };
  await expect(login(strayFirst)).rejects.toThrow("access_denied");
});

test.each(["https://LLM.example/", "https://llm.example:443/v1", "https://llm.example/v1/"])(
  "%s is one gateway",
  (url) => {
    expect(gatewayUrl(url)).toBe("https://llm.example");
  },
);

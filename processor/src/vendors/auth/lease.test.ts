import { expect, test } from "@jest/globals";
import { VirtualClock } from "../../../../test/support/virtual-clock.ts";
import { silentLog } from "../../telemetry/log.ts";
import { Lease } from "./lease.ts";

const MINUTE = 60_000;

function setUp() {
  const clock = new VirtualClock();
  const issuer = { fetches: 0, state: "up" };
  const lease = new Lease({ provider: "p", clock, log: silentLog }, async () => {
    issuer.fetches++;
    if (issuer.state === "down") throw new Error("refused");
    if (issuer.state === "silent") await new Promise(() => {});
    return { value: `token-${issuer.fetches}`, expiresAtMs: clock.now() + 20 * MINUTE };
  });
  return { clock, issuer, lease };
}

test("renews at half of the life, without any call asking", async () => {
  const { clock, issuer, lease } = setUp();
  await lease.start();
  await clock.advance(10 * MINUTE - 1);
  expect(await lease.value()).toBe("token-1");
  await clock.advance(1);
  expect(issuer.fetches).toBe(2);
  expect(await lease.value()).toBe("token-2");
});

test.each(["down", "silent"])("while the issuer is %s, the old token serves until it expires", async (state) => {
  const { clock, issuer, lease } = setUp();
  await lease.start();
  issuer.state = state;
  await clock.advance(20 * MINUTE - 1);
  expect(await lease.value()).toBe("token-1");
  await clock.advance(1);
  await expect(lease.value()).rejects.toMatchObject({ failure: { kind: "credential-rejected" } });
  expect(issuer.fetches).toBeLessThan(30);

  issuer.state = "up";
  await clock.advance(40_000);
  expect(await lease.value()).toMatch(/^token-\d\d$/);
});

test("start gives up waiting after ten seconds, and calls then fail at once", async () => {
  const { clock, issuer, lease } = setUp();
  issuer.state = "silent";
  const started = lease.start();
  await clock.advance(10_000);
  await started;
  await expect(lease.value()).rejects.toThrow('provider "p"');
  expect(issuer.fetches).toBe(1);
});

test("a closed lease leaves no timer, and still serves calls in flight", async () => {
  const { clock, lease } = setUp();
  const started = lease.start();
  lease.close();
  await started;
  await clock.advance(0);
  expect(clock.pendingTimers).toBe(0);
  expect(await lease.value()).toBe("token-1");
});

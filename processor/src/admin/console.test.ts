import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { pino } from "pino";
import { VirtualClock } from "../../../test/support/virtual-clock.ts";
import { consolePage } from "./console.ts";

test("the console is built on first need, says so meanwhile, and is tried again a while after a failure", async () => {
  const clock = new VirtualClock();
  const builds: PromiseWithResolvers<string>[] = [];
  const page = consolePage(
    clock,
    pino({ enabled: false }),
    () => builds[builds.push(Promise.withResolvers()) - 1].promise,
  );
  const server = createServer((request, response) => void page.handle(request, response, undefined));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const folder = mkdtempSync(join(tmpdir(), "sluice-"));
  writeFileSync(join(folder, "index.html"), "the page");
  async function get(meanwhile = (): unknown => undefined) {
    const reply = fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    await once(server, "request");
    await meanwhile();
    return `${(await reply).status} ${await (await reply).text()}`;
  }
  try {
    expect(builds).toHaveLength(0);
    expect(await get(() => clock.advance(3000))).toMatch(/^503 .*The console is being built/);
    expect(await get(() => builds[0].reject(new Error("no registry")))).toMatch(
      /^503 .*The console could not be built/,
    );
    expect(await get()).toMatch(/^503 .*The console could not be built/);
    expect(builds).toHaveLength(1);
    await clock.advance(30_000);
    expect(await get(() => builds[1].resolve(folder))).toBe("200 the page");
  } finally {
    server.close().closeAllConnections();
    rmSync(folder, { recursive: true });
  }
});

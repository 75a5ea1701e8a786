import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { startSimulator } from "./index.ts";

const folder = process.env.SLUICE_RECORDINGS;
const FIRST_PARTIES = ["openai", "azure-openai", "anthropic", "bedrock", "gemini", "vertex"];

const accepted = (folder ? globSync("*/*.json", { cwd: folder }) : [])
  .map((name) => ({ name, ...JSON.parse(readFileSync(join(folder, name), "utf8")) }))
  .filter(
    ({ provider, request, response }) => FIRST_PARTIES.includes(provider) && request.body && response.status === 200,
  );

if (folder) {
  describe("requests that real providers accepted", () => {
    let simulator;
    beforeAll(async () => {
      simulator = await startSimulator({ allowForeignState: true });
    });
    afterAll(() => simulator.close());

    test("are all accepted", async () => {
      const refused = [];
      for (const { name, request } of accepted) {
        const { pathname, search } = new URL(request.url);
        const response = await fetch(simulator.url + pathname + search, {
          method: request.method,
          headers: { "anthropic-version": "2023-06-01" },
          body: JSON.stringify(request.body),
        });
        const text = await response.text();
        if (response.status !== 200) refused.push(`${name}: ${text}`);
      }
      expect(refused).toEqual([]);
      expect(accepted.length).toBeGreaterThan(0);
    });
  });
} else {
  test.todo("requests that real providers accepted: skipped, since SLUICE_RECORDINGS names no folder of recordings");
}

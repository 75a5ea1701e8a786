import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { allRecordings, NO_RECORDINGS } from "../../../test/support/recordings.ts";
import { startSimulator } from "./index.ts";

const FIRST_PARTIES = ["openai", "azure-openai", "anthropic", "bedrock", "gemini", "vertex"];

const accepted = allRecordings.filter(
  ({ provider, request, response }) => FIRST_PARTIES.includes(provider) && request.body && response.status === 200,
);

if (allRecordings.length > 0) {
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
  test.todo(`requests that real providers accepted: ${NO_RECORDINGS}`);
}

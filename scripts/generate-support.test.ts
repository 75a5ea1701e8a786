import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { VENDORS } from "../processor/src/vendors/index.ts";
import { RECORDED, renderSupport, SUPPORT_FILE } from "./generate-support.ts";

test("docs/support.md is current; npm run generate:support rewrites it", () => {
  expect(readFileSync(SUPPORT_FILE, "utf8")).toBe(renderSupport());
});

const folder = process.env.SLUICE_RECORDINGS;
const DIALECTS = {
  "openai-chat": "chat",
  "openai-responses": "responses",
  anthropic: "messages",
  "bedrock-converse": "converse",
};

if (folder) {
  test("each claim of a recording has one", () => {
    const found = globSync("*/*.json", { cwd: folder })
      .map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")))
      .filter(({ response, tags }) => response.status === 200 && !tags.includes("count-tokens"))
      .map(({ provider, wire, tags }) => {
        const vendor = provider in VENDORS ? provider : "openai-compatible";
        return `${vendor} ${DIALECTS[wire] ?? wire}${tags.includes("stream") ? " stream" : ""}`;
      });
    const claimed = Object.entries(RECORDED).flatMap(([vendor, list]) => list.map((what) => `${vendor} ${what}`));
    expect(claimed.filter((claim) => !found.includes(claim))).toEqual([]);
  });
} else {
  test.todo("claims of recordings: skipped, since SLUICE_RECORDINGS names no folder of recordings");
}

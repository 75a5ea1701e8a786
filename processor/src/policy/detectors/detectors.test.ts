import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { measure, rowOf } from "../../../../test/detectors/measure.ts";
import { builtIn, detect } from "./index.ts";

const manual = readFileSync(new URL("../../../../docs/policy.md", import.meta.url), "utf8").split("\n");

test.each(["email", "phone", "card", "iban", "national-id", "ip", "secret", "injection"])(
  "the manual has the held-out figures for %s",
  async (kind) => {
    const score = await measure(kind, "held-out", (text) => detect(builtIn([kind]), text));
    expect(manual.find((line) => line.startsWith(`| \`${kind}\` | `) && line.includes("%"))).toBe(rowOf(kind, score));
  },
);

import { expect, test } from "@jest/globals";
import { traitsOf } from "./capabilities-catalogue.ts";

test.each([
  ["claude-3-5-haiku-20241022", false, undefined, undefined],
  ["us.anthropic.claude-sonnet-4-20250514-v1:0", undefined, "budget", undefined],
  ["claude-sonnet-4-5@20250929", undefined, "budget", undefined],
  ["claude-sonnet-4-6", undefined, undefined, undefined],
  ["anthropic/claude-opus-4.7", undefined, "effort", false],
  ["gpt-4.1-mini", false, undefined, undefined],
  ["gpt-5-mini-2025-08-07", true, undefined, false],
  ["gpt-5.2", true, undefined, undefined],
  ["gemini-2.5-pro", undefined, "budget", undefined],
  ["gemini-3-flash-preview", undefined, "effort", undefined],
  ["deepseek-r1-distill-llama-70b", undefined, undefined, undefined],
])("%s: reasoning %s, thinking by %s, temperature %s", (model, ...want) => {
  const traits = traitsOf(model);
  expect([traits?.features.reasoning, traits?.thinking, traits?.parameters?.temperature]).toEqual(want);
});

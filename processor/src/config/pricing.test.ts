import { expect, test } from "@jest/globals";
import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import { formatUsd } from "../base/money.ts";
import { NO_USAGE } from "../canonical/usage.ts";
import { describeTarget } from "./pricing.ts";
import { configSchema } from "./schema.ts";

const NOW = Date.parse("2026-11-01T12:00:00Z");
const PRICE = { input: 2, cacheRead: 0.2, cacheWrite: 2.5, cacheWriteHour: 4, output: 10 };

function described(vendor, model, target = {}, provider = {}) {
  const { providers, models } = configSchema.parse({
    version: 1,
    providers: { p: { vendor, ...provider } },
    models: { m: { targets: [{ provider: "p", ...target }] } },
  });
  return describeTarget(providers.p, model, models.m.targets[0]);
}

function cost({ tariff }, usage, atMs = NOW) {
  const charge = tariff.charge({ ...NO_USAGE, ...usage }, atMs);
  return charge && formatUsd(charge.cost);
}

test.each([
  { price: PRICE, usage: { input: 100, cacheWrite: 1000, cacheRead: 5000, output: 50 }, want: "0.0042" },
  { price: PRICE, usage: { cacheWrite: 400, cacheWriteHour: 600 }, want: "0.0034" },
  { price: PRICE, usage: { output: 320, reasoning: 300 }, want: "0.0032" },
  { price: PRICE, usage: { input: 10, passes: [{ usage: { ...NO_USAGE, output: 10 } }] }, want: "0.00012" },
  { price: { input: 0.000001, output: 1 }, usage: { cacheRead: 1, cacheWriteHour: 2 }, want: "0.000000000003" },
  { price: { ...PRICE, inputAudio: 40 }, usage: { input: 100, inputAudio: 60 }, want: "0.00248" },
  { price: { ...PRICE, longContext: { above: 100, output: 20 } }, usage: { input: 100, output: 1 }, want: "0.00021" },
  { price: { ...PRICE, longContext: { above: 99, output: 20 } }, usage: { input: 100, output: 1 }, want: "0.00022" },
  {
    price: { ...PRICE, serviceTiers: { flex: { input: 1 } } },
    usage: { input: 1, serviceTier: "flex" },
    want: "0.000001",
  },
  { price: PRICE, usage: { input: 1, serviceTier: "constructor" }, want: "0.000002" },
  { price: { perUse: { audioSecond: 0.0001 } }, usage: { uses: { audioSecond: 8.47 } }, want: "0.000847" },
  { price: { input: 1 }, usage: { output: 1 }, want: undefined },
  { price: PRICE, usage: { uses: { image: 1 } }, want: undefined },
])("a configured price charges $want for $usage", ({ price, usage, want }) => {
  expect(cost(described("vllm", "qwen3", { price }), usage)).toBe(want);
});

test.each([
  ["anthropic", "claude-sonnet-4-6", { input: 1e6, uses: { webSearch: 2 } }, "3.02"],
  ["openai", "gpt-5", { output: 1e6, serviceTier: "priority" }, "20"],
  ["azure-openai", "gpt-5", { output: 1e6, serviceTier: "default" }, "10"],
  ["gemini", "gemini-2.5-pro", { input: 200_000 }, "0.25"],
  ["gemini", "models/gemini-2.5-pro", { input: 200_000, cacheRead: 1 }, "0.50000025"],
  ["bedrock", "eu.anthropic.claude-sonnet-4-6", { input: 1e6 }, "3.3"],
  ["bedrock", "global.anthropic.claude-sonnet-4-6", { input: 1e6 }, "3"],
  ["openai", "whisper-1", { uses: { audioSecond: 60 } }, "0.006"],
  ["openai", "no-such-model", { input: 1 }, undefined],
  ["vllm", "gpt-oss-120b", { input: 1 }, undefined],
  ["openai-compatible", "gpt-5", { input: 1 }, undefined],
])("%s charges for %s", (vendor, model, usage, want) => {
  expect(cost(described(vendor, model), usage)).toBe(want);
});

test("a price holds from its date, and the version names it", () => {
  const listed = described("anthropic", "claude-sonnet-4-6");
  expect(cost(listed, { input: 1e6 }, Date.parse("2026-03-12T23:59:59Z"))).toBe("6");
  expect(cost(listed, { input: 1e6 }, Date.parse("2026-03-13T00:00:00Z"))).toBe("3");

  const price = [
    { from: "2026-12-01", input: 1 },
    { from: "2026-11-01", input: 2 },
  ];
  const agreed = described("anthropic", "claude-sonnet-4-6", { price });
  const times = ["2026-10-31", "2026-11-01", "2026-12-01"].map(Date.parse);
  expect(times.map((at) => cost(agreed, { input: 1e6 }, at))).toEqual(["3", "2", "1"]);
  const versions = times.map((at) => agreed.tariff.charge(NO_USAGE, at).priceVersion);
  expect(versions[0]).toMatch(/^genai-prices@[\d.]+\/anthropic\/claude-sonnet-4-6$/);
  expect(new Set(versions).size).toBe(3);
});

test("omitted cache prices come from the catalogue, and its tiers do not", () => {
  const target = described("gemini", "gemini-2.5-pro", { price: { input: 1, output: 2 } });
  expect(cost(target, { input: 1e6, cacheRead: 1e6, cacheWrite: 1e6 })).toBe("2.125");
});

test("Vertex charges a tenth more for Claude in a region", () => {
  const inRegion = (region) => cost(described("vertex", "claude-sonnet-4-6", {}, { region }), { input: 1e6 });
  expect([inRegion("global"), inRegion("europe-west1")]).toEqual(["3", "3.3"]);
});

test("a pass on another model has that model's price", () => {
  const passes = [{ model: "claude-haiku-4-5", usage: { ...NO_USAGE, input: 1e6 } }];
  expect(cost(described("anthropic", "claude-sonnet-4-6"), { input: 1e6, passes })).toBe("4");
});

test("a missing fee is named in the version", () => {
  const { tariff } = described("vllm", "qwen3", { price: PRICE });
  expect(tariff.charge({ ...NO_USAGE, input: 1, uses: { webSearch: 1 } }, NOW).priceVersion).toMatch(
    /without webSearch$/,
  );
});

test("every text model agrees with the catalogue's own sum, within its worst case", async () => {
  const usage = { input: 250_000, cacheRead: 3_000, cacheWrite: 500, output: 700 };
  const counts = { input_tokens: 253_500, cache_read_tokens: 3_000, cache_write_tokens: 500, output_tokens: 700 };
  const vendors = { openai: "openai", anthropic: "anthropic", aws: "bedrock", google: "gemini", deepseek: "deepseek" };
  const pairs = (await waitForUpdate()).flatMap(({ id, models }) => (vendors[id] ? models.map((m) => [id, m.id]) : []));
  let compared = 0;
  for (const [providerId, model] of pairs) {
    const theirs = calcPrice(counts, model, { providerId, timestamp: new Date(NOW) });
    if (!theirs?.model_price.output_mtok || theirs.model_price.output_image_mtok) continue;
    const target = described(vendors[providerId], model);
    const ours = Number(cost(target, usage));
    expect([model, ours.toFixed(9)]).toEqual([model, theirs.total_price.toFixed(9)]);
    expect(Number(formatUsd(target.tariff.worstCase(253_500, 700, NOW)))).toBeGreaterThanOrEqual(ours);
    compared++;
  }
  expect(compared).toBeGreaterThan(200);
});

test.each([
  ["anthropic", "claude-sonnet-4-5-20250929", {}, { maxOutputTokens: 64_000 }],
  ["anthropic", "claude-opus-4-1-20250805", {}, { maxOutputTokens: 32_000, contextWindow: 200_000 }],
  ["azure-openai", "prod-7", { baseModel: "gpt-5" }, { maxOutputTokens: 128_000, contextWindow: 400_000 }],
  ["vllm", "gpt-5", {}, { maxOutputTokens: undefined, contextWindow: undefined }],
  [
    "openai",
    "gpt-5",
    { capabilities: { contextWindow: 9, images: false } },
    { contextWindow: 9, features: { images: false } },
  ],
])("%s knows what %s can do", (vendor, model, target, want) => {
  expect(described(vendor, model, target).capabilities).toMatchObject(want);
});

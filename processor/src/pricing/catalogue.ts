/** Published prices and context windows, from the data that @pydantic/genai-prices bundles. */
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { calcPrice, findProvider, type ModelPrice, type PriceCalculation } from "@pydantic/genai-prices";
import { PICO_PER_USD, type PicoUsd } from "../base/money.ts";
import type { Rates, Sheet } from "./sheet.ts";
import type { PriceList } from "./tariff.ts";

const require = createRequire(import.meta.url);
// The package does not export its manifest.
const manifest = require(join(dirname(require.resolve("@pydantic/genai-prices")), "../package.json")) as {
  version: string;
};

/** The catalogue's name for each vendor that sells its models at a list price. */
const SELLERS: Readonly<Record<string, string>> = {
  openai: "openai",
  "azure-openai": "azure",
  anthropic: "anthropic",
  bedrock: "aws",
  gemini: "google",
  vertex: "google",
  groq: "groq",
  mistral: "mistral",
  deepseek: "deepseek",
  xai: "x-ai",
  openrouter: "openrouter",
};

/** Since Claude 4.5, Vertex charges a tenth more anywhere but at its global endpoint, which the catalogue lists. */
const REGIONAL_CLAUDE = /^claude-[a-z]+-(4-[5-9]|[5-9])/;

export interface Where {
  readonly vendor: string;
  readonly baseUrl?: string;
  readonly region?: string;
}

export interface Listing {
  /** The same for all the names of one model. */
  readonly id: string;
  readonly contextWindow?: number;
  readonly prices: PriceList;
}

/** Undefined for a self-hosted server: it does not charge what a hosted model of the same name costs. */
export function findListing({ vendor, baseUrl, region = "global" }: Where, model: string): Listing | undefined {
  const hosted = vendor === "openai-compatible" && baseUrl ? findProvider({ providerApiUrl: baseUrl }) : undefined;
  const providerId = SELLERS[vendor] ?? hosted?.id;
  // An ARN, or Google's "models/…", ends in the model's name.
  const name = /^(arn:|models\/|publishers\/|projects\/)/.test(model) ? model.slice(model.lastIndexOf("/") + 1) : model;
  const found = providerId === undefined ? null : calcPrice({}, name, { providerId });
  if (!found) return undefined;

  const regional = vendor === "vertex" && region !== "global" && REGIONAL_CLAUDE.test(found.model.id);
  const id = `${found.provider.id}/${found.model.id}${regional ? "/regional" : ""}`;
  const prices: PriceList = (atMs, tier = "default") => {
    const priceContext: Record<string, string> = tier === "batch" ? { processing: tier } : { service_tier: tier };
    const now = calcPrice({}, name, { providerId, timestamp: new Date(atMs), priceContext });
    if (!now) return undefined;
    const tiered = tier !== "default" && hasVariant(now, tier);
    const version = `genai-prices@${manifest.version}/${id}${tiered ? `/${tier}` : ""}`;
    return toSheet(now.model_price, version, regional ? 1.1 : 1);
  };
  return { id, contextWindow: found.model.context_window, prices };
}

/** The context window of a model that is known by its name alone, whoever serves it. */
export function contextWindowOf(model: string): number | undefined {
  return calcPrice({}, model)?.model.context_window;
}

function hasVariant({ model }: PriceCalculation, tier: string): boolean {
  return model.price_variants?.some(({ when }) => Object.values(when).includes(tier)) ?? false;
}

const FREE: ModelPrice = { input_mtok: 0, output_mtok: 0 };

function toSheet(listed: ModelPrice, version: string, factor: number): Sheet {
  const price = Object.keys(listed).length === 0 ? FREE : listed;
  /** Floating point ends here: the few prices that are finer than a picodollar, such as thirds, are rounded. */
  const each = (key: string, per: number, promptTokens = 0): PicoUsd | undefined => {
    const entry = price[key];
    const usd =
      typeof entry === "object"
        ? (entry.tiers.findLast((tier) => promptTokens > tier.start)?.price ?? entry.base)
        : entry;
    return usd === undefined ? undefined : BigInt(Math.round(usd * factor * (Number(PICO_PER_USD) / per)));
  };
  const ratesAt = (promptTokens: number): Rates => {
    const rate = (name: string): PicoUsd | undefined => each(`${name}_mtok`, 1e6, promptTokens);
    return {
      input: rate("input"),
      cacheRead: rate("cache_read"),
      cacheWrite: rate("cache_write"),
      cacheWriteHour: rate("cache_write_1h"),
      inputAudio: rate("input_audio"),
      // Usage does not tell image tokens from text, and an image model's answer is nearly all image.
      output: rate("output_image") ?? rate("output"),
      reasoning: rate("output_reasoning") ?? rate("output"),
      outputAudio: rate("output_audio"),
    };
  };
  const starts = Object.values(price).flatMap((entry) => (typeof entry === "object" ? entry.tiers : []));
  const longContext = [...new Set(starts.map((tier) => tier.start))]
    .sort((a, b) => a - b)
    .map((above) => ({ above, rates: ratesAt(above + 1) }));
  const fees = Object.entries({
    webSearch: each("web_searches_kcount", 1e3),
    fileSearch: each("storage_searches_kcount", 1e3),
    audioSecond: each("audio_hours", 3600),
    character: each("input_mchars", 1e6),
  }).filter(([, fee]) => fee !== undefined);
  return { version, rates: ratesAt(0), longContext, fees: Object.fromEntries(fees) };
}

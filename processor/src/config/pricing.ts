import { hash } from "node:crypto";
import type { Capabilities } from "../canonical/capabilities.ts";
import { traitsOf } from "../canonical/capabilities-catalogue.ts";
import { contextWindowOf, findListing } from "../pricing/catalogue.ts";
import type { Tariff } from "../pricing/contract.ts";
import { outputCapOf } from "../pricing/output-caps.ts";
import { type PriceList, tariffOf } from "../pricing/tariff.ts";
import type { ProviderSettings, TargetSettings } from "./schema.ts";
import type { PriceSettings } from "./sections/pricing.ts";

/** What a target costs and can do: its own settings first, then what is published of its model. */
export function describeTarget(
  provider: ProviderSettings,
  model: string,
  target: TargetSettings,
): { tariff: Tariff; capabilities: Capabilities } {
  const publicName = target.baseModel ?? model;
  const listing = findListing(provider, publicName);
  const listed: PriceList = listing?.prices ?? (() => undefined);
  const tariff = tariffOf(target.price ? configuredPrices(target.price, listed) : listed, (otherModel) => {
    const other = findListing(provider, otherModel);
    return other?.id === listing?.id ? undefined : other?.prices;
  });

  // A self-hosted server's names prove nothing, so only baseModel makes one of them a well-known model.
  const known = listing !== undefined || target.baseModel !== undefined;
  const traits = known ? traitsOf(publicName) : undefined;
  const {
    thinking = traits?.thinking,
    parameters,
    cacheMarks,
    contextWindow = known ? (listing?.contextWindow ?? contextWindowOf(publicName)) : undefined,
    maxOutputTokens = known ? outputCapOf(publicName) : undefined,
    ...features
  } = target.capabilities ?? {};
  const capabilities = {
    contextWindow,
    maxOutputTokens,
    thinking,
    // Left out when unset, so that what the vendor knows can stand.
    ...(cacheMarks !== undefined && { cacheMarks }),
    features: { ...traits?.features, ...features },
    parameters: traits?.parameters || parameters ? { ...traits?.parameters, ...parameters } : undefined,
  };
  return { tariff, capabilities };
}

/** Before the first date, the listed prices hold. */
function configuredPrices(prices: readonly PriceSettings[], listed: PriceList): PriceList {
  const dated = prices
    .map((price) => ({ price, fromMs: price.from ? Date.parse(price.from) : 0, version: versionOf(price) }))
    .sort((a, b) => a.fromMs - b.fromMs);
  return (atMs, serviceTier = "") => {
    const current = dated.findLast(({ fromMs }) => fromMs <= atMs);
    if (!current) return listed(atMs, serviceTier || undefined);
    const { from: _from, longContext, serviceTiers = {}, perUse, ...written } = current.price;
    const standard = listed(atMs);
    const { cacheRead, cacheWrite, cacheWriteHour } = standard?.rates ?? {};
    const tier = Object.hasOwn(serviceTiers, serviceTier) ? serviceTiers[serviceTier] : undefined;
    const rates = { cacheRead, cacheWrite, cacheWriteHour, ...written, ...tier };
    return {
      version: tier ? `${current.version}/${serviceTier}` : current.version,
      rates,
      longContext: longContext ? [{ above: longContext.above, rates: { ...rates, ...longContext } }] : [],
      fees: { ...standard?.fees, ...perUse },
    };
  };
}

function versionOf(price: PriceSettings): string {
  const text = JSON.stringify(price, (_key, value: unknown) => (typeof value === "bigint" ? String(value) : value));
  return `config@${hash("sha256", text).slice(0, 8)}`;
}

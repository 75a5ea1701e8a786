import { matchesPattern } from "../base/pattern.ts";
import type { AppSettings } from "../config/schema.ts";
import type { App, Model, Provider, Target } from "../config/snapshot.ts";
import type { Conditions, Dropped, Filter, Rest, RouteRequest } from "./contract.ts";
import { regionOf } from "./region.ts";

/** The prompt's size is a guess from its bytes. Filters go by this share of it, so as not to refuse what might fit. */
export const SURE_SHARE_OF_ESTIMATE = 0.5;

const RESTING: Readonly<Record<Rest["cause"], string>> = {
  circuit: "keeps failing, so its circuit is open",
  "retry-after": "has asked for a pause",
  quota: "has used up its quota at the provider",
  credential: "has a credential that the provider refuses",
};

/** Why `target` may not serve `request`, if it may not. Lasting reasons come before passing ones. */
export function filter(target: Target, model: Model, request: RouteRequest, now: Conditions): Dropped | undefined {
  const dropped = unchosen(target, model, request) ?? forbidden(target, request) ?? unable(target, model, request);
  if (dropped) return dropped;
  if (target.provider.settings.disabled) return drop(target, "disabled", "is at a provider that is switched off");
  if (target.settings.disabled) return drop(target, "disabled", "is switched off");
  const rest = now.rest(target, request.facts.inputTokens * SURE_SHARE_OF_ESTIMATE);
  return rest && resting(target, rest);
}

export function resting(target: Target, rest: Rest): Dropped {
  return { target, filter: "resting", reason: RESTING[rest.cause], rest };
}

function unchosen(target: Target, model: Model, { app, only }: RouteRequest): Dropped | undefined {
  if (only !== undefined && !isNamed(target, only)) return drop(target, "pin", `is not ${only}, which the call needs`);
  const pin = pinOf(app.settings, model);
  if (pin !== undefined && !isNamed(target, pin)) return drop(target, "pin", `is not ${pin}, which the app pins`);
  return undefined;
}

/** Why the app's data may not go to this provider, to be processed in `region`, if it may not. */
export function barred(
  { settings: provider }: Provider,
  region: string | undefined,
  { settings: app, team, name }: App,
): Pick<Dropped, "filter" | "reason"> | undefined {
  if (provider.reservedFor !== undefined && provider.reservedFor !== `${team.name}/${name}`) {
    return { filter: "reserved", reason: "is reserved for another app" };
  }
  if (!provider.dataClasses.includes(app.dataClass)) {
    return { filter: "data-class", reason: `does not take ${app.dataClass} data` };
  }
  if (app.regions && (region === undefined || !app.regions.some((pattern) => matchesPattern(pattern, region)))) {
    const reason = `processes data in ${region ?? "an unknown region"}, and the app allows ${app.regions.join(", ")}`;
    return { filter: "region", reason };
  }
  if (app.zeroRetention && !provider.zeroRetention) return { filter: "retention", reason: "may retain data" };
  return undefined;
}

function forbidden(target: Target, request: RouteRequest): Dropped | undefined {
  const app = request.app.settings;
  const bar = barred(target.provider, app.regions && regionOf(target), request.app);
  if (bar) return { target, ...bar };
  if (
    (request.facts.features.has("externalTools") || target.settings.alwaysUsesExternalTools) &&
    !allowsExternalTools(app)
  ) {
    return drop(target, "external-tools", "would run a tool that sends data to others, which the app does not allow");
  }
  return undefined;
}

function unable(target: Target, model: Model, { app, operation, facts }: RouteRequest): Dropped | undefined {
  if (operation === "embed") {
    // The config alone decides the space. Were health to have a say, an outage would change it.
    const pin = pinOf(app.settings, model);
    const space = vectorSpace(model.targets.find((each) => pin === undefined || isNamed(each, pin)) ?? target);
    if (vectorSpace(target) !== space) return drop(target, "vector-space", `has another vector space than ${space}`);
  }
  if (operation !== "generate") return undefined;

  const { features, contextWindow = Infinity } = target.capabilities;
  if (app.settings.unsupported === "reject") {
    for (const feature of facts.features) {
      // Coding agents offer web search on every call. Translation decides whether a target can do without it.
      if (features[feature] === false && feature !== "externalTools")
        return drop(target, "capability", `lacks ${feature}`);
    }
  }
  if (facts.inputTokens * SURE_SHARE_OF_ESTIMATE > contextWindow) {
    return drop(target, "context-length", `has a context window of ${contextWindow} tokens`);
  }
  return undefined;
}

function allowsExternalTools({ externalTools, dataClass, regions, zeroRetention }: AppSettings): boolean {
  return externalTools ?? ((dataClass === "public" || dataClass === "internal") && !regions && !zeroRetention);
}

function pinOf({ pin }: AppSettings, { name, alias }: Model): string | undefined {
  if (!pin) return undefined;
  return pin[Object.hasOwn(pin, name) ? name : alias];
}

function isNamed(target: Target, name: string): boolean {
  const { name: own, standsFor = own } = target.provider;
  return name === target.id || name === own || name === standsFor || name === `${standsFor}/${target.model}`;
}

function vectorSpace(target: Target): string {
  return target.baseModel ?? target.model;
}

function drop(target: Target, filter: Filter, reason: string): Dropped {
  return { target, filter, reason };
}

import { BoundedMap } from "../base/bounded-map.ts";
import { matchesPattern } from "../base/pattern.ts";
import { checkTarget } from "./accounts.ts";
import type { Mistake } from "./mistake.ts";
import { describeTarget } from "./pricing.ts";
import type { ModelSettings, Settings } from "./schema.ts";
import type { Model, Provider, Snapshot, Target } from "./snapshot.ts";

type Providers = ReadonlyMap<string, Provider>;

/** Callers choose the names behind a pattern, so only so many are remembered. */
const MAX_RESOLVED_MODELS = 10_000;
/** A name behind a pattern goes into a provider's URL and a reply header. */
const SAFE_NAME = /^(?!.*\.\.)\w[\w.:/@+[\]-]{0,255}$/;

/** Resolves each model when it is first called, so that a snapshot of thousands costs nothing to load. */
export function modelFinder(settings: Settings, providers: Providers): Snapshot["model"] {
  const declared = new Map(Object.entries(settings.models));
  const patterns = [...declared.keys()].filter((alias) => alias.includes("*"));
  const resolved = new BoundedMap<string, Model>(MAX_RESOLVED_MODELS);

  const aliasOf = (name: string): string | undefined => {
    if (declared.has(name) && !name.includes("*")) return name;
    return SAFE_NAME.test(name) ? patterns.find((pattern) => matchesPattern(pattern, name)) : undefined;
  };

  const targetsOf = (name: string, alias: string, { targets }: ModelSettings): Target[] =>
    targets.flatMap((target) => {
      const provider = providers.get(target.provider);
      if (!provider) return [];
      const model = target.model?.replace("*", () => matchedPart(alias, name)) ?? name;
      return {
        id: `${provider.name}/${model}`,
        provider,
        account: provider.account,
        model,
        baseModel: target.baseModel,
        dialect: target.dialect,
        settings: target,
        ...describeTarget(provider.settings, model, target),
      };
    });

  return (name) => {
    const known = resolved.get(name);
    if (known) return known;
    const alias = aliasOf(name);
    const modelSettings = alias === undefined ? undefined : declared.get(alias);
    if (alias === undefined || !modelSettings) return undefined;
    const model = { name, alias, settings: modelSettings, targets: withRivals(targetsOf(name, alias, modelSettings)) };
    resolved.set(name, model);
    return model;
  };
}

function withRivals(targets: readonly Target[]): Target[] {
  return targets.map((target) => ({
    ...target,
    rivals: targets.filter(({ account }) => account.issuer !== target.account.issuer),
  }));
}

/** What lies between the pattern's first and last `*`. */
export function matchedPart(pattern: string, name: string): string {
  return name.slice(pattern.indexOf("*"), name.length - (pattern.length - pattern.lastIndexOf("*") - 1));
}

export function checkModels(settings: Settings, providers: Providers): Mistake[] {
  return [...checkTargets(settings, providers), ...checkWaits(settings)];
}

/** An unstreamed call is silent until it ends, and Envoy would cut it first. */
function checkWaits({ models, server }: Settings): Mistake[] {
  return Object.entries(models)
    .filter(([, { timeouts }]) => timeouts.total > server.idleTimeout)
    .map(([alias]) => ({
      path: ["models", alias, "timeouts", "total"],
      message: "must not be longer than server.idleTimeout. Raise that too",
    }));
}

function checkTargets(settings: Settings, providers: Providers): Mistake[] {
  return Object.entries(settings.models).flatMap(([alias, { targets }]) =>
    targets.flatMap((target, index) => {
      const account = providers.get(target.provider)?.account;
      const mistakes = account ? checkTarget(account, target) : [];
      if (target.model?.includes("*") && !alias.includes("*")) {
        mistakes.push({
          path: ["model"],
          message: `can hold a * only if the model's name does, and "${alias}" does not`,
        });
      }
      return mistakes.map((mistake) => ({ ...mistake, path: ["models", alias, "targets", index, ...mistake.path] }));
    }),
  );
}

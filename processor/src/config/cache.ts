import { suggest } from "../base/near-miss.ts";
import { matchesPattern } from "../base/pattern.ts";
import type { ConfigPath, Mistake } from "./mistake.ts";
import type { AppSettings, Settings } from "./schema.ts";

/** Finds semantic caches that could never hit. */
export function checkCache({ teams, models }: Settings): Mistake[] {
  const aliases = Object.keys(models);
  return Object.entries(teams).flatMap(([team, { apps }]) =>
    Object.entries(apps).flatMap(([name, app]) =>
      [...checkSemantic(app, aliases)].map(([path, message]) => ({
        path: ["teams", team, "apps", name, "cache", "semantic", ...path],
        message,
      })),
    ),
  );
}

function* checkSemantic(app: AppSettings, aliases: readonly string[]): Iterable<[ConfigPath, string]> {
  if (!app.cache?.semantic) return;
  const { models, embeddingModel } = app.cache.semantic;
  const isServed = (name: string): boolean => aliases.some((alias) => matchesPattern(alias, name));
  const unknown = (name: string): string => `"${name}" is not declared under models. ${suggest(name, aliases)}`;

  if (app.dataClass === "confidential" || app.dataClass === "restricted")
    yield [[], `is not for ${app.dataClass} data: its vectors cannot be encrypted, and give away their text`];
  for (const [index, name] of models.entries())
    if (!name.includes("*") && !isServed(name)) yield [["models", index], unknown(name)];
  if (embeddingModel && !isServed(embeddingModel)) yield [["embeddingModel"], unknown(embeddingModel)];
}

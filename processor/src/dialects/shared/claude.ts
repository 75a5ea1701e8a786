import type { Citation } from "../../canonical/events.ts";
import { type CacheLifetime, type Conversation, type Reasoning, type Tool } from "../../canonical/request.ts";
import type { Json } from "../../wire/json.ts";
import type { Splice } from "../../wire/json-splice.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import type { Job } from "../codec.ts";
import type { Losses } from "./losses.ts";
import { count, textAt } from "./reading.ts";
import { describesObject, isClosed, parseSource, rewriteSchema, schemasIn, toolSchema } from "./schema.ts";
import { budgetOf, decodeEffort, levelOf, unitTemperature } from "./settings.ts";
import { words } from "./words.ts";

// Claude's own rules, which hold on Messages and on Converse alike.

const LEAST_BUDGET = 1024;
const USUAL_BUDGET = 8192;
const MAX_CACHE_MARKS = 4;
const BOUNDS = words(`
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
  minProperties maxProperties
`);

export function decodeCacheMark(mark: Json | undefined): CacheLifetime | undefined {
  return mark && (mark.get("ttl")?.is("1h") ? "1h" : "5m");
}

/** The marked things that keep their mark: the last few, which cover the most. */
export function keptCacheMarks({ tools, turns }: Conversation, { losses, target }: Job): ReadonlySet<object> {
  const marked = [...tools, ...turns.flatMap((turn) => turn.parts)].filter((each) => each.cache);
  const kept = target.capabilities.cacheMarks === false ? [] : marked.slice(-MAX_CACHE_MARKS);
  if (kept.length < marked.length) losses.hint("cache_control");
  return new Set(kept);
}

export function decodeThinking(fields: Json | undefined, losses: Losses): Reasoning | undefined {
  const thinking = fields?.get("thinking");
  const effort = fields?.get("output_config")?.get("effort");
  if (thinking?.need("type").is("disabled")) {
    // Many models cannot be told not to think, and refuse the attempt.
    losses.hint(thinking.path);
    return effort && { path: effort.path, effort: "low" };
  }
  const source = thinking ?? effort;
  return (
    source && {
      path: source.path,
      effort: decodeEffort(effort, losses),
      budgetTokens: thinking?.get("budget_tokens")?.integer(0),
      adaptive: thinking?.need("type").is("adaptive"),
      shown: thinking !== undefined && !thinking.get("display")?.is("omitted"),
    }
  );
}

export interface ClaudeSettings {
  readonly thinking?: JsonObject;
  readonly effort?: string;
  readonly temperature?: number;
  readonly topP?: number;
  readonly topK?: number;
}

/** Thinking and sampling, in a combination that Claude takes. */
export function claudeSettings(conversation: Conversation, job: Job): ClaudeSettings {
  const { temperature, top_p: topP, top_k: topK } = conversation.sampling;
  const thinking = encodeThinking(conversation, job);
  if (thinking) {
    for (const setting of [temperature, topP, topK]) if (setting) job.losses.hint(setting.path);
    return thinking;
  }
  if (!temperature || !topP) {
    return { temperature: unitTemperature(conversation.sampling, job.losses), topP: topP?.value, topK: topK?.value };
  }
  // Claude takes only one of the two, so the one that asks for something stays.
  job.losses.hint(temperature.value === 1 ? temperature.path : topP.path);
  if (temperature.value === 1) return { topP: topP.value, topK: topK?.value };
  return { temperature: unitTemperature(conversation.sampling, job.losses), topK: topK?.value };
}

function encodeThinking({ reasoning, toolChoice, turns }: Conversation, job: Job): ClaudeSettings | undefined {
  if (!reasoning || reasoning.effort === "none") return undefined;
  const form = job.target.capabilities.thinking ?? (reasoning.adaptive ? "effort" : "budget");
  const isPrefill = turns.at(-1)?.role === "assistant";
  if (form === "effort" && !isPrefill) return { thinking: { type: "adaptive" }, effort: levelOf(reasoning) };
  const budget = budgetWithin(budgetOf(reasoning) ?? USUAL_BUDGET, job.maxOutputTokens);
  const isForced = toolChoice === "required" || typeof toolChoice === "object";
  // A turn that began without thinking cannot go on with it.
  const turnStart = turns.findLastIndex(({ role, parts }) => role === "user" && parts[0]?.type !== "tool-result");
  const begun = turns.slice(turnStart + 1).find(({ role }) => role === "assistant");
  if (budget && !isForced && !isPrefill && (!begun || begun.parts[0]?.type === "reasoning")) {
    return { thinking: { type: "enabled", budget_tokens: budget } };
  }
  job.losses.hint(reasoning.path);
  return undefined;
}

/** A budget must be below the cap. One that is not gets half, to leave room for the answer. */
function budgetWithin(wanted: number, cap = Number.POSITIVE_INFINITY): number | undefined {
  const budget = Math.max(LEAST_BUDGET, wanted < cap ? wanted : Math.floor(cap / 2));
  return budget < cap ? budget : undefined;
}

/**
 * Keeps the caller's own thinking settings legal: under a cap that we lowered, and on a model that has only the other
 * form, which a caller who names an alias cannot know. Returns whether the model will think.
 */
export function fitThinking(fields: Json | undefined, splice: Splice, job: Job): boolean {
  const thinking = fields?.get("thinking");
  if (!fields || !thinking || thinking.get("type")?.is("disabled")) return false;
  const { maxOutputTokens: cap, target, losses } = job;
  const wanted = thinking.get("budget_tokens");
  const form = target.capabilities.thinking;
  if (wanted && form === "effort") {
    losses.hint(wanted.path);
    splice.set(thinking, "type", "adaptive").delete(thinking, "budget_tokens");
    return true;
  }
  const needsBudget = form === "budget" && thinking.get("type")?.is("adaptive");
  const isOverCap = wanted && cap !== undefined && cap !== job.request.facts.maxOutputTokens && wanted.integer() >= cap;
  if (!needsBudget && !isOverCap) return true;

  const reasoning = decodeThinking(fields, losses);
  const choice = fields.get("tool_choice")?.get("type");
  const isForced = choice?.is("any") || choice?.is("tool");
  const budget = isForced ? undefined : budgetWithin((reasoning && budgetOf(reasoning)) ?? USUAL_BUDGET, cap);
  const config = fields.get("output_config");
  if (needsBudget && config) splice.delete(config, "effort");
  if (budget) splice.set(thinking, "type", "enabled").set(thinking, "budget_tokens", budget);
  else splice.delete(fields, "thinking");
  if (needsBudget || !budget) losses.hint(thinking.path);
  return budget !== undefined;
}

export function claudeStrict(tool: Tool, losses: Losses): true | undefined {
  if (!tool.strict) return undefined;
  const root = parseSource(toolSchema(tool).text);
  const fits = (schema: Json): boolean =>
    boundsOf(schema).length === 0 && !schema.get("oneOf") && (!describesObject(schema) || isClosed(schema));
  if (isExpressible(root) && schemasIn(root).every(fits)) return true;
  losses.hint(`${tool.path}.strict`);
  return undefined;
}

/** The schema in the subset that Claude enforces. Bounds move into descriptions, where the model still reads them. */
export function claudeOutputSchema(source: string, path: string, losses: Losses): string | undefined {
  const root = parseSource(source);
  if (!isExpressible(root)) {
    return losses.unsupported(
      path,
      "has a schema with recursion, negation or free keys, which this model cannot enforce",
    );
  }
  const closed = rewriteSchema(root, (schema, splice) => {
    if (describesObject(schema) && !isClosed(schema)) splice.set(schema, "additionalProperties", false);
    const bounds = boundsOf(schema);
    if (bounds.length === 0) return;
    losses.hint(`${path}.bounds`);
    for (const [keyword] of bounds) splice.delete(schema, keyword);
    const note = bounds.map(([keyword, value]) => `${keyword}: ${value.source()}`).join(", ");
    splice.set(schema, "description", `${textAt(schema, "description")} (${note})`.trimStart());
  });
  return renameOneOf(closed);
}

/** Rewrites keys where they stand: a splice could move a `oneOf` only by undoing the edits inside it. */
function renameOneOf(source: string): string {
  const root = parseSource(source);
  for (const schema of schemasIn(root).toArray()) {
    const oneOf = schema.get("oneOf");
    if (oneOf && !schema.get("anyOf")) root.bytes.write('"anyOf"', oneOf.memberStart);
  }
  return root.source();
}

function boundsOf(schema: Json): [string, Json][] {
  return schema
    .entries()
    .filter(([key, value]) => BOUNDS.includes(key) && !(key === "minItems" && value.number() <= 1));
}

function isExpressible(root: Json): boolean {
  const definitions = new Map<string, Json>();
  for (const home of ["$defs", "definitions"]) {
    for (const [name, schema] of root.get(home)?.entries() ?? []) definitions.set(`#/${home}/${name}`, schema);
  }
  const verdicts = new Map<string, boolean>();
  const follows = (reference: string): boolean => {
    const definition = definitions.get(reference);
    if (definition && !verdicts.has(reference)) {
      // A reference that is met again before its verdict is in is a cycle.
      verdicts.set(reference, false);
      verdicts.set(reference, fits(definition));
    }
    return verdicts.get(reference) ?? false;
  };
  const fits = (outer: Json): boolean =>
    schemasIn(outer).every((schema) => {
      const reference = textAt(schema, "$ref");
      const hasFreeKeys =
        describesObject(schema) &&
        !isClosed(schema) &&
        (!schema.get("properties") || schema.get("additionalProperties")?.kind === "object");
      return !schema.get("not") && !hasFreeKeys && (!reference || follows(reference));
    });
  return definitions.size <= 1000 && fits(root);
}

/** The keys under which a dialect gives a citation's document, start and end. */
export function placeAt(
  location: Json,
  unit: "char" | "page" | "chunk",
  [document, start, end]: readonly [string, string, string],
): Citation["place"] {
  return { unit, document: count(location, document), start: count(location, start), end: count(location, end) };
}

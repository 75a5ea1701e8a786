/** What a call adds to the ledger's totals. */
import type { PicoUsd } from "../base/money.ts";
import { sumTokens, totalInput } from "../canonical/usage.ts";
import { type AttemptRecord, type CallRecord, isEstimated, overheadMs } from "../usage/record.ts";

export const DIMENSIONS = [
  "team",
  "app",
  "costCenter",
  "environment",
  "key",
  "tenant",
  "user",
  "tag",
  "model",
  "provider",
  "providerModel",
  "region",
  "dataClass",
  "prompt",
  "line",
  "run",
] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export const COUNTS = [
  "calls",
  "errors",
  "fallbacks",
  "cacheHits",
  "estimatedCalls",
  "attempts",
  "input",
  "cacheRead",
  "cacheWrite",
  "output",
  "reasoning",
  "unpricedAttempts",
  "unpricedInput",
  "unpricedOutput",
  "durationMs",
  "overheadMicros",
] as const;
export type Count = (typeof COUNTS)[number];

/** `cost` includes `estimatedCost`, and leaves out the attempts whose price is not known. */
export const AMOUNTS = ["cost", "estimatedCost", "cacheSaved", "promptCacheSaved"] as const;
export type Amount = (typeof AMOUNTS)[number];

export type Measures = Record<Count, number> & Record<Amount, PicoUsd>;

export interface Fact {
  /** Empty where the call has no such thing. A call can have many tags, so they are not here. */
  readonly dimensions: Readonly<Record<Exclude<Dimension, "tag">, string>>;
  readonly measures: Readonly<Measures>;
}

/** The lines of a chargeback statement that come from calls. */
const LINE_OF_PURPOSE = { "cache-embedding": "cache-embeddings", moderation: "moderation", probe: "probes" };

const MAX_LABEL_LENGTH = 256;
/** Keeps the sums of even absurd token counts inside 64 bits. */
const MAX_COUNT = 2 ** 40;

/** Text that every store can hold and index. The call's own record keeps the original. */
export function label(text: string | undefined): string {
  if (text === undefined) return "";
  if (text.length <= MAX_LABEL_LENGTH && !text.includes("\0")) return text;
  return text.slice(0, MAX_LABEL_LENGTH).replaceAll("\0", "\ufffd").toWellFormed();
}

/** One for each attempt, so that cost goes to the provider that charged it. The call counts with its answer. */
export function factsOf(record: CallRecord, run: string): Fact[] {
  const { attempts } = record;
  if (attempts.length === 0) return [factOf(record, run, undefined, true)];
  const answering =
    attempts.findLast((attempt) => attempt.outcome === "ok") ??
    attempts.findLast((attempt) => attempt.outcome !== "outraced") ??
    attempts[0];
  return attempts.map((attempt) => factOf(record, run, attempt, attempt === answering));
}

function factOf(record: CallRecord, run: string, attempt: AttemptRecord | undefined, withCall: boolean): Fact {
  const { scopes, prompt, purpose } = record;
  const ownLine = purpose && (LINE_OF_PURPOSE[purpose] ?? purpose);
  return {
    dimensions: {
      team: label(scopes.team),
      app: label(scopes.app),
      costCenter: label(record.costCenter ?? scopes.team),
      environment: label(scopes.environment),
      key: label(scopes.key),
      tenant: label(scopes.tenant),
      user: label(scopes.user),
      // Anyone can make up names, and totals are kept for good.
      model: record.failure === "not-found" && !attempt ? "" : label(record.downgradedTo ?? record.model),
      provider: label(attempt?.provider),
      providerModel: label(attempt?.model),
      region: label(attempt?.region),
      dataClass: label(record.dataClass),
      prompt: prompt ? label(`${prompt.name}@${prompt.version}`) : "",
      line: ownLine ?? (attempt?.outcome === "outraced" ? "hedging-waste" : "usage"),
      run,
    },
    measures: measuresOf(withCall ? record : undefined, attempt),
  };
}

function measuresOf(call: CallRecord | undefined, attempt: AttemptRecord | undefined): Measures {
  const tokens = sumTokens(attempt?.usage ? [attempt.usage] : []);
  const unpriced = attempt?.usage !== undefined && attempt.cost === undefined;
  const cost = attempt?.cost ?? 0n;
  const timings = call?.timings;
  return {
    calls: call ? 1 : 0,
    errors: call && (call.status === 0 || call.status >= 400 || call.failure) ? 1 : 0,
    fallbacks: call?.attempts.some(({ role }) => role === "fallback") ? 1 : 0,
    cacheHits: call?.cache === "exact" || call?.cache === "semantic" ? 1 : 0,
    estimatedCalls: call && isEstimated(call) ? 1 : 0,
    attempts: attempt ? 1 : 0,
    input: whole(tokens.input),
    cacheRead: whole(tokens.cacheRead),
    cacheWrite: whole(tokens.cacheWrite + tokens.cacheWriteHour),
    output: whole(tokens.output),
    reasoning: whole(tokens.reasoning),
    unpricedAttempts: unpriced ? 1 : 0,
    unpricedInput: unpriced ? whole(totalInput(tokens)) : 0,
    unpricedOutput: unpriced ? whole(tokens.output) : 0,
    durationMs: timings ? whole(timings.totalMs) : 0,
    overheadMicros: timings ? whole(overheadMs(timings) * 1000) : 0,
    cost,
    estimatedCost: attempt?.estimated ? cost : 0n,
    cacheSaved: call?.cacheSaved ?? 0n,
    promptCacheSaved: attempt?.promptCacheSaved ?? 0n,
  };
}

function whole(count: number): number {
  return count > 0 ? Math.min(Math.round(count), MAX_COUNT) : 0;
}

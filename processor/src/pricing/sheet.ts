/** The one pricing function, and the prices that it works on. */
import type { PicoUsd } from "../base/money.ts";
import { totalInput, type Usage, type UseKind } from "../canonical/usage.ts";

export const USE_KINDS = [
  "webSearch",
  "fileSearch",
  "image",
  "audioSecond",
  "character",
  "rerank",
] as const satisfies readonly UseKind[];

/** Per token. A class without a price costs what the class that contains it costs. */
export interface Rates {
  readonly input?: PicoUsd;
  readonly cacheRead?: PicoUsd;
  readonly cacheWrite?: PicoUsd;
  readonly cacheWriteHour?: PicoUsd;
  readonly inputAudio?: PicoUsd;
  readonly output?: PicoUsd;
  readonly reasoning?: PicoUsd;
  readonly outputAudio?: PicoUsd;
}

/** The prices of one model, at one time and in one service tier. */
export interface Sheet {
  readonly version: string;
  readonly rates: Rates;
  /** In rising order. The last that a prompt is longer than prices all of the call's tokens. */
  readonly longContext: readonly { readonly above: number; readonly rates: Rates }[];
  readonly fees: Readonly<Partial<Record<UseKind, PicoUsd>>>;
}

function ratesFor(sheet: Sheet, inputTokens: number): Rates {
  return sheet.longContext.findLast((band) => inputTokens > band.above)?.rates ?? sheet.rates;
}

/** Undefined if any tokens are of a class that has no price. */
function sum(lines: readonly (readonly [tokens: number, rate: PicoUsd | undefined])[]): PicoUsd | undefined {
  let cost = 0n;
  for (const [tokens, rate] of lines) {
    if (!(tokens > 0)) continue;
    if (rate === undefined || !Number.isFinite(tokens)) return undefined;
    cost += BigInt(Math.ceil(tokens)) * rate;
  }
  return cost;
}

export function tokenCost(sheet: Sheet, usage: Usage): PicoUsd | undefined {
  const rates = ratesFor(sheet, totalInput(usage));
  const inputAudio = Math.min(usage.inputAudio ?? 0, usage.input);
  const outputAudio = Math.min(usage.outputAudio ?? 0, usage.output);
  const reasoning = Math.min(usage.reasoning, usage.output - outputAudio);
  return sum([
    [usage.input - inputAudio, rates.input],
    [inputAudio, rates.inputAudio ?? rates.input],
    [usage.cacheRead, rates.cacheRead ?? rates.input],
    [usage.cacheWrite, rates.cacheWrite ?? rates.input],
    [usage.cacheWriteHour, rates.cacheWriteHour ?? rates.cacheWrite ?? rates.input],
    [usage.output - outputAudio - reasoning, rates.output],
    [reasoning, rates.reasoning ?? rates.output],
    [outputAudio, rates.outputAudio ?? rates.output],
  ]);
}

/** Seconds of audio come with fractions, so pieces are counted to a thousandth. */
export function feeFor(pieces: number, each: PicoUsd): PicoUsd {
  return (BigInt(Math.round(pieces * 1000)) * each) / 1000n;
}

function dearest(base: PicoUsd | undefined, ...others: (PicoUsd | undefined)[]): PicoUsd | undefined {
  let most = base;
  for (const rate of others) if (most !== undefined && rate !== undefined && rate > most) most = rate;
  return most;
}

export function worstCost(sheet: Sheet, inputTokens: number, outputTokens: number): PicoUsd | undefined {
  const rates = ratesFor(sheet, inputTokens);
  // Sold by the second or the character. The quantity is not known until the call ends, so one piece stands for it.
  if (rates.input === undefined && rates.output === undefined) return Object.values(sheet.fees)[0];
  return sum([
    [inputTokens, dearest(rates.input, rates.cacheRead, rates.cacheWrite, rates.cacheWriteHour, rates.inputAudio)],
    [outputTokens, dearest(rates.output, rates.reasoning, rates.outputAudio)],
  ]);
}

import { CUE_LENGTH, type Detector, type Finding } from "./detectors/detector.ts";
import { detect } from "./detectors/index.ts";
import type { Pace } from "./pace.ts";

/** Text about which nothing that follows can change the verdict, and what was found in it. */
export interface Settled {
  readonly text: string;
  readonly findings: readonly Finding[];
}

const NOTHING: Settled = { text: "", findings: [] };
/** Enough for a cue, and for the part of a match that precedes its finding. */
const CONTEXT_LENGTH = 2 * CUE_LENGTH;
/** A stream is searched again once this much is new, so that each character is read only a few times. */
const STEP = 24;
/** A finding that grows past this is settled in pieces. */
const MAX_FINDING_LENGTH = 16 * 1024;
const WINDOW = 8 * 1024;
const WINDOW_OVERLAP = 1024;

/** Searches a text that comes in pieces, and finds the same as in the whole of it, wherever it is cut. */
export class Scanner {
  readonly #detector: Detector;
  readonly #reach: number;
  #context = "";
  #pending = "";
  #unread = 0;

  constructor(detector: Detector, reach = detector.reach) {
    this.#detector = detector;
    this.#reach = reach;
  }

  push(piece: string, isLast: boolean): Settled {
    const pending = (this.#pending += piece);
    this.#unread += piece.length;
    if (!isLast && (this.#unread < STEP || pending.length <= this.#reach)) return NOTHING;
    this.#unread = 0;

    const offset = this.#context.length;
    const all = detect(this.#detector, this.#context + pending)
      .filter(({ end }) => end > offset)
      .map(({ kind, start, end }) => ({ kind, start: Math.max(start - offset, 0), end: end - offset }));
    let cut = isLast ? pending.length : wholeCharacterAt(pending, pending.length - this.#reach);
    const open = all.find(({ start, end }) => start < cut && end > cut);
    if (open) cut = open.end - open.start > MAX_FINDING_LENGTH ? open.end : open.start;

    const text = pending.slice(0, cut);
    this.#context = (this.#context + text).slice(-CONTEXT_LENGTH);
    this.#pending = pending.slice(cut);
    return { text, findings: all.filter(({ end }) => end <= cut) };
  }
}

function wholeCharacterAt(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

/** Searches a whole text a window at a time, so that a large one does not keep other calls waiting. */
export async function scan(detector: Detector, text: string, pace: Pace): Promise<Finding[]> {
  const scanner = new Scanner(detector, WINDOW_OVERLAP);
  const findings: Finding[] = [];
  let offset = 0;
  for (let at = 0; at < text.length; at += WINDOW) {
    const settled = scanner.push(text.slice(at, at + WINDOW), at + WINDOW >= text.length);
    for (const { kind, start, end } of settled.findings)
      findings.push({ kind, start: start + offset, end: end + offset });
    offset += settled.text.length;
    if (pace.isDue) await pace.rest();
  }
  return findings;
}

/** Something found in a text: what kind of thing, and where. */
export interface Finding {
  readonly kind: string;
  readonly start: number;
  readonly end: number;
}

export interface Detector {
  /** How many characters it needs to see, from a finding's start, before it knows of it. Streams lag by this much. */
  readonly reach: number;
  find(text: string): Finding[];
}

/**
 * One way in which a thing is written. Every quantifier in `pattern` is bounded, which keeps the search linear. It has
 * the `g` flag, and also `d` if only its first group is the finding.
 */
export interface Shape {
  readonly pattern: RegExp;
  /** Text without which the pattern cannot match. It is much quicker to look for. */
  readonly needs?: string;
  /** False for a lookalike. A number says how much of the match is the finding. */
  accept?(value: string, before: string): boolean | number;
}

/** How much of what precedes a match `accept` is shown. */
export const CUE_LENGTH = 48;

export function detectorOf(kind: string, reach: number, shapes: readonly Shape[]): Detector {
  return { reach, find: (text) => shapes.flatMap((shape) => findShape(kind, shape, text)) };
}

function findShape(kind: string, shape: Shape, text: string): Finding[] {
  const { pattern, needs } = shape;
  const findings: Finding[] = [];
  if (needs && !text.includes(needs)) return findings;
  pattern.lastIndex = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [start, end] = match.indices?.[1] ?? [match.index, pattern.lastIndex];
    const verdict = shape.accept?.(text.slice(start, end), text.slice(Math.max(start - CUE_LENGTH, 0), start)) ?? true;
    if (verdict) findings.push({ kind, start, end: verdict === true ? end : start + verdict });
    // The real thing may start within a lookalike, or within what was not taken.
    if (verdict !== true) pattern.lastIndex = verdict ? start + verdict : match.index + 1;
  }
  return findings;
}

export function anyOf(detectors: readonly Detector[]): Detector {
  return {
    reach: Math.max(0, ...detectors.map(({ reach }) => reach)),
    find: (text) => detectors.flatMap((detector) => detector.find(text)),
  };
}

/** In order, with those that overlap made one, of the kind of the first and longest. */
export function disjoint(findings: readonly Finding[]): Finding[] {
  const merged: Finding[] = [];
  for (const finding of findings.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const last = merged.at(-1);
    if (!last || finding.start >= last.end) merged.push(finding);
    else if (finding.end > last.end) merged[merged.length - 1] = { ...last, end: finding.end };
  }
  return merged;
}

export function digitsOf(text: string): string {
  return text.replace(/\D/g, "");
}

/** Such a word just before a number says that it is not a person's. */
export const REFERENCE_CUE =
  /(?:order|invoice|ticket|tracking|sku|part|serial|ref(?:erence)?|isbn|imei|model|case|batch|lot|build|transaction|booking|confirmation|item|product|policy|timestamp|(?:\b|_)id)(?: ?(?:no|nr|number|code|id))?(?: is| was)?[\s.:#="']{0,4}$/i;

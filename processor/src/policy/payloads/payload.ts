import type { Passage } from "../../dialects/texts-passage.ts";

export type KeptText = Pick<Passage, "source" | "path" | "text">;

/** One call's texts, as the payload log keeps them. */
export interface Payload {
  /** The call's. */
  readonly id: string;
  readonly team: string;
  readonly app: string;
  readonly tenant?: string;
  readonly user?: string;
  readonly model: string;
  readonly status: number;
  readonly startedAtMs: number;
  readonly expiresAtMs: number;
  readonly request: readonly KeptText[];
  readonly answer: readonly KeptText[];
  /** Some text was left out for its size. */
  readonly truncated: boolean;
}

export interface Excerpt {
  readonly passages: readonly Passage[];
  readonly truncated: boolean;
}

const MAX_EXCERPT_LENGTH = 256 * 1024;
const MAX_PASSAGES = 1000;

/** A copy of the latest passages, as many as fit. */
export function excerptOf(all: readonly Passage[]): Excerpt {
  const passages: Passage[] = [];
  let room = MAX_EXCERPT_LENGTH;
  for (const { source, path, text, isJson } of all.slice(-MAX_PASSAGES).reverse()) {
    const fits = text.length <= room;
    const kept = fits ? text : cutBetweenWords(text, room);
    if (kept) passages.push(structuredClone({ source, path: path.slice(0, 200), text: kept, isJson: isJson && fits }));
    if (!fits) return { passages: passages.reverse(), truncated: true };
    room -= text.length;
  }
  return { passages: passages.reverse(), truncated: all.length > MAX_PASSAGES };
}

/** Half of an address or a number would not be recognised, and so not be masked. */
function cutBetweenWords(text: string, length: number): string {
  let end = length;
  while (end > 0 && !/^\s\p{Ll}/u.test(text.slice(end, end + 2))) end--;
  return text.slice(0, end);
}

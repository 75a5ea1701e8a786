import leven from "leven";

/** Edit distance is quadratic, and nothing that we name is this long. */
const MAX_WORD_LENGTH = 256;

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearMiss(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > MAX_WORD_LENGTH) return undefined;
  const plain = (text: string): string => text.toLowerCase().replace(/[_-]/g, "");
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(word.length / 3)) + 1;
  for (const candidate of candidates) {
    const distance = leven(plain(word), plain(candidate));
    if (distance < bestDistance && distance < candidate.length) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

const MAX_LISTED = 24;

/** The end of a message about an unknown name: the near miss, or else the names that are known. */
export function suggest(word: string, candidates: readonly string[]): string {
  const near = nearMiss(word, candidates);
  if (near !== undefined) return `Did you mean "${near}"?`;
  if (candidates.length === 0) return "There are none.";
  return `Use one of: ${candidates.slice(0, MAX_LISTED).join(", ")}${candidates.length > MAX_LISTED ? ", …" : "."}`;
}

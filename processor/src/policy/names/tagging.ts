import type { Finding } from "../detectors/detector.ts";

/** The little that we use of a token-classification pipeline. */
export interface Tagger {
  (text: string): Promise<readonly { readonly entity: string; readonly index: number }[]>;
  readonly tokenizer: { encode(text: string, options: { add_special_tokens: boolean }): readonly number[] };
}

interface Word {
  readonly text: string;
  readonly start: number;
  /** The position of its first token, whose tag stands for the word. */
  readonly token: number;
}

/** Below the 512 of the BERT family, beyond which the runtime would silently cut the text. */
const MAX_TOKENS = 500;
/** JSON's escapes and our own placeholders are no words. */
const WORD = /(\\[nrt]|\[[A-Z\d_]{2,75}\])|[\p{L}\p{M}\p{N}]{1,64}|\S/gu;
const WITHIN_NAME = /^(?: {1,2}|[-'’]|\. ?)?$/;

/** The runtime gives no offsets, so the text is split into words here and their tokens are counted. */
export async function namesIn(text: string, tagger: Tagger): Promise<Finding[]> {
  const batches: Word[][] = [[]];
  let token = 1;
  for (const match of text.matchAll(WORD)) {
    const count = match[1] ? 0 : tagger.tokenizer.encode(match[0], { add_special_tokens: false }).length;
    if (count === 0) continue;
    if (token + count > MAX_TOKENS) {
      batches.push([]);
      token = 1;
    }
    batches.at(-1)?.push({ text: match[0], start: match.index, token });
    token += count;
  }

  const names: Finding[] = [];
  for (const words of batches.filter((batch) => batch.length > 0)) {
    const tags = await tagger(words.map((word) => word.text).join(" "));
    const personal = new Set(tags.filter(({ entity }) => /PER(SON)?$/.test(entity)).map(({ index }) => index));
    for (const word of words.filter((each) => personal.has(each.token) && /\p{L}/u.test(each.text))) {
      const last = names.at(-1);
      const joins = last && WITHIN_NAME.test(text.slice(last.end, word.start));
      if (joins) names.pop();
      names.push({ kind: "name", start: joins ? last.start : word.start, end: word.start + word.text.length });
    }
  }
  return names;
}

/**
 * Scores a detector on its samples. They are made up and model-labelled: «marks» enclose what is to be found, \n is a
 * line break, and {24} or {16U} is that many seeded characters, so that no file holds what looks like a real key.
 */
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";

type Span = { start: number; end: number };
export type Half = "tuning" | "held-out";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567abcdefghijklmnopqrstuvwxyz0189";

function expand(line: string): string {
  return line.replaceAll("\\n", "\n").replace(/\{(\d+)(U?)\}/g, (_, length, upper, at) => {
    const byteAt = (index: number) => hash("sha256", `${line}${at}/${index}`, "buffer")[0];
    return Array.from({ length: Number(length) }, (__, index) => ALPHABET[byteAt(index) % (upper ? 32 : 62)]).join("");
  });
}

/** Even lines are for tuning. Nobody who changes a detector may look at how it does on single odd ones. */
export function samplesOf(kind: string, half: Half) {
  const lines = readFileSync(new URL(`samples/${kind}.txt`, import.meta.url), "utf8")
    .trimEnd()
    .split("\n");
  return lines
    .filter((_, index) => index % 2 === (half === "tuning" ? 1 : 0))
    .map((line) => {
      const marked = expand(line);
      const spans = [...marked.matchAll(/«([^»]*)»/g)].map(({ index, 1: inner }, before) => ({
        start: index - 2 * before,
        end: index - 2 * before + inner.length,
      }));
      return { text: marked.replace(/[«»]/g, ""), spans };
    });
}

const overlaps = (a: Span, b: Span) => a.start < b.end && b.start < a.end;
const covers = (a: Span, b: Span) => a.start <= b.start && a.end >= b.end;

/** A value counts as found only if all of it would be masked. An injection is found if any of it is. */
export async function measure(kind: string, half: Half, find: (text: string) => Span[] | Promise<Span[]>) {
  const score = { found: 0, missed: 0, false: 0 };
  const mistakes: string[] = [];
  for (const { text, spans } of samplesOf(kind, half)) {
    const findings = await find(text);
    const found = spans.filter((span) => findings.some((it) => (kind === "injection" ? overlaps : covers)(it, span)));
    const wrong = findings.filter((finding) => !spans.some((span) => overlaps(finding, span)));
    score.found += found.length;
    score.missed += spans.length - found.length;
    score.false += wrong.length;
    if (half === "tuning" && (found.length < spans.length || wrong.length > 0)) mistakes.push(text);
  }
  return { ...score, mistakes };
}

/** As the manual shows it. */
export function rowOf(kind: string, score: { found: number; missed: number; false: number }): string {
  const share = (whole: number) => `${Math.round((100 * score.found) / whole)}% (${score.found} of ${whole})`;
  return `| \`${kind}\` | ${share(score.found + score.false)} | ${share(score.found + score.missed)} |`;
}

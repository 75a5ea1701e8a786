/** Numbers as spreadsheets in any country write them. */
import type { PicoUsd } from "../../base/money.ts";

export type DecimalMark = "." | ",";

const MAX_LENGTH = 80;
const DECIMALS = 12;

const FORMS: Record<DecimalMark, RegExp> = {
  ".": /^(\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?(?:e([+-]?\d+))?$/i,
  ",": /^(\d*|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,(\d*))?(?:e([+-]?\d+))?$/i,
};

/** What exports and people put where there is no value. */
export function isBlank(text: string): boolean {
  return /^(?:\$? *[-–—]*|null|none)$/i.test(text);
}

/** In trillionths, rounded, since providers give more digits than that. Undefined if it is no number with this mark. */
export function readNumber(text: string, mark: DecimalMark): PicoUsd | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const bare = text
    .replace(/^'|^="|"$|US\$|USD|\$/gi, "")
    .replace(/\s/g, " ")
    .trim();
  const [, bracketed, leading, trailing] = /^(?:\((.*)\)|[-−](.*)|(.*)-)$/.exec(bare) ?? [];
  const negated = bracketed ?? leading ?? trailing;
  const [, whole = "", fraction = "", exponent = "0"] =
    FORMS[mark].exec((negated ?? bare).replace(/^\+/, "").trim()) ?? [];
  const digits = whole.replace(/\D/g, "") + fraction;
  const power = DECIMALS + Number(exponent) - fraction.length;
  if (digits === "" || power > MAX_LENGTH) return undefined;
  const divisor = 10n ** BigInt(Math.min(Math.max(-power, 0), 2 * MAX_LENGTH));
  const value = (BigInt(digits) * 10n ** BigInt(Math.max(power, 0)) + divisor / 2n) / divisor;
  return negated === undefined ? value : -value;
}

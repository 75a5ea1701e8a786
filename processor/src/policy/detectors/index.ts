import { email, ip, phone } from "./contact.ts";
import { anyOf, type Detector, disjoint, type Finding } from "./detector.ts";
import { injection } from "./injection.ts";
import { card, iban } from "./money.ts";
import { nationalId } from "./national-id.ts";
import { secret } from "./secret.ts";

/** Where two find the same text, the earlier one names it. */
const PERSONAL = { secret, card, iban, "national-id": nationalId, ip, email, phone };

export const personalData = anyOf(Object.values(PERSONAL));

export function builtIn(kinds: readonly string[]): Detector {
  const all = Object.entries({ ...PERSONAL, injection });
  return anyOf(all.filter(([kind]) => kinds.includes(kind)).map(([, detector]) => detector));
}

/** It takes time in proportion to the text, and does not yield. */
export function holdsPersonalData(text: string): boolean {
  return detect(personalData, text).length > 0;
}

/** In order, and without overlaps. */
export function detect(detector: Detector, text: string): Finding[] {
  return disjoint(detector.find(evenedOut(text)));
}

const UNEVEN = /\\[\\nrt"]|[\u00a0\u2007\u2009\u202f\u2010-\u2013\u2212\uff01-\uff5e]/g;
const FULL_WIDTH_OFFSET = 0xfee0;

/** Gives typographic spaces and dashes, full-width forms and JSON's escapes their plain form, at the same length. */
function evenedOut(text: string): string {
  return text.replace(UNEVEN, (found) => {
    if (found.length === 2) return found === "\\\\" ? found : found === '\\"' ? ' "' : " \n";
    if (found >= "\uff01") return String.fromCharCode(found.charCodeAt(0) - FULL_WIDTH_OFFSET);
    return /\s/.test(found) ? " " : "-";
  });
}

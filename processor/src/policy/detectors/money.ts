import { detectorOf, digitsOf, REFERENCE_CUE } from "./detector.ts";

/** The issuers' prefixes, each with its lengths. Luhn's check alone passes one number in ten. */
const ISSUED =
  /^(?:4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}|35\d{14}|(?:6011|64[4-9]\d|6[257]\d\d)\d{12}(?:\d{3})?)$/;

function passesLuhn(digits: string): boolean {
  let sum = 0;
  for (let index = 0; index < digits.length; index++) {
    const digit = Number(digits.at(-1 - index));
    sum += index % 2 === 0 ? digit : digit * 2 - (digit > 4 ? 9 : 0);
  }
  return sum % 10 === 0;
}

function isCard(value: string, before: string): boolean {
  const digits = digitsOf(value);
  return ISSUED.test(digits) && passesLuhn(digits) && (/card/i.test(before) || !REFERENCE_CUE.test(before));
}

export const card = detectorOf("card", 32, [
  { pattern: /(?<![A-Za-z\d]|\d\.)[2-6]\d{3}(?:\d{9,15}|([ .-])\d{6}\1\d{4,5})(?![A-Za-z\d])/g, accept: isCard },
  // A security code may follow, so sixteen digits are tried apart from nineteen.
  { pattern: /(?<![A-Za-z\d])[2-6]\d{3}(?:[ .-]{1,3}\d{4}){3}(?![A-Za-z\d])/g, accept: isCard },
  { pattern: /(?<![A-Za-z\d])[46]\d{3}(?:[ .-]\d{4}){3}[ .-]\d{3}(?![A-Za-z\d])/g, accept: isCard },
]);

const COUNTRIES_BY_LENGTH = {
  15: "NO",
  16: "BE",
  18: "DK FI FK FO GL NL SD",
  19: "MK SI",
  20: "AT BA EE KZ LT LU MN XK",
  21: "CH HR LI LV",
  22: "BG BH CR DE GB GE IE ME RS VA",
  23: "AE GI IL IQ OM SO TL",
  24: "AD CZ ES MD PK RO SA SE SK TN VG",
  25: "LY PT ST",
  26: "IS TR",
  27: "BI DJ FR GR IT MC MR SM",
  28: "AL AZ BY CY DO GT HU LB NI PL SV",
  29: "BR EG PS QA UA",
  30: "JO KW MU YE",
  31: "MT SC",
  32: "LC",
  33: "RU",
};

/** For each country, the start of a text that is as long as its IBANs. The words after one look like more of it. */
const IBAN_AT_START = new Map(
  Object.entries(COUNTRIES_BY_LENGTH).flatMap(([length, countries]) => {
    const pattern = new RegExp(String.raw`^(?:[ -]?\w){${length}}(?!\w)`);
    return countries.split(" ").map((country) => [country, pattern] as const);
  }),
);

/** The remainder by 97 of a number in which A is 10 and Z is 35. */
export function modulo97(text: string): number {
  let rest = 0;
  for (const character of text) {
    const value = Number.parseInt(character, 36);
    rest = (rest * (value > 9 ? 100 : 10) + value) % 97;
  }
  return rest;
}

export const iban = detectorOf("iban", 48, [
  {
    pattern: /(?<![a-z\d])[a-z]{2}\d\d(?:[ -]?[a-z\d]){11,30}/gi,
    accept(value) {
      const [written = ""] = IBAN_AT_START.get(value.slice(0, 2).toUpperCase())?.exec(value) ?? [];
      const plain = written.replace(/[ -]/g, "");
      return modulo97(plain.slice(4) + plain.slice(0, 4)) === 1 && written.length;
    },
  },
]);

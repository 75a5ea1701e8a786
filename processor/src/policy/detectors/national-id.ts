/** Numbers that states give to people: known by a form of their own, or else by the words before them. */
import { detectorOf, digitsOf, REFERENCE_CUE } from "./detector.ts";
import { modulo97 } from "./money.ts";

const CUE =
  /(?:\b(?:ssn|nino|bsn|cpf|dni|nie|nir|curp|nric|tfn|itin|pesel|aadhaa?r|passport|personnummer|steuer-?id\w*|burgerservicenummer)|social[ _](?:security|insurance)|national[ _](?:id|insurance)\w*|tax[ _](?:id|file)\w*|\bsin (?:is|number)|\bsin:|身份证)[^\d\n]{0,20}$/i;

const weightedSum = (digits: string, weightAt: (index: number) => number): number =>
  digits.split("").reduce((sum, digit, index) => sum + Number(digit) * weightAt(index), 0);

function isSpanish(value: string): boolean {
  const digits = digitsOf(value.replace(/^[XYZ]/, (letter) => String("XYZ".indexOf(letter))));
  return "TRWAGMYFPDXBNJZSQVHLCKE"[Number(digits) % 23] === value.at(-1);
}

function isBrazilian(value: string): boolean {
  const digits = digitsOf(value);
  const checkDigit = (length: number): number =>
    ((weightedSum(digits.slice(0, length), (index) => length + 1 - index) * 10) % 11) % 10;
  return digits.endsWith(`${checkDigit(9)}${checkDigit(10)}`) && !/^(\d)\1+$/.test(digits);
}

function isFrench(value: string): boolean {
  const digits = digitsOf(value);
  return 97 - modulo97(digits.slice(0, 13)) === Number(digits.slice(13));
}

function isChinese(value: string): boolean {
  const sum = weightedSum(value.slice(0, 17), (index) => 2 ** (17 - index) % 11);
  return "10X98765432"[sum % 11] === value.at(-1)?.toUpperCase();
}

export const nationalId = detectorOf("national-id", 32, [
  {
    // United States: social security number.
    pattern: /(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?!\w|-\d)/g,
    accept: (_, before) => !REFERENCE_CUE.test(before),
  },
  // United Kingdom: national insurance number.
  { pattern: /\b(?!BG|GB|KN|NK|NT|TN|ZZ)[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: ?\d\d){3} ?[A-D]\b/g },
  // India: permanent account number of a person.
  { pattern: /\b[A-Z]{3}P[A-Z]\d{4}[A-Z]\b/g },
  // Italy: codice fiscale.
  { pattern: /\b[A-Z]{6}\d\d[ABCDEHLMPRST][0-7]\d[A-Z]\d{3}[A-Z]\b/g },
  { pattern: /\b(?:\d{8}|[XYZ]-?\d{7})-?[A-Z]\b/g, accept: isSpanish },
  { pattern: /\b\d{3}\.\d{3}\.\d{3}-\d\d\b/g, accept: isBrazilian },
  { pattern: /\b[12] ?\d\d ?(?:0[1-9]|1[0-2]) ?\d\d ?\d{3} ?\d{3} ?\d\d\b/g, accept: isFrench },
  { pattern: /\b[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]\b/g, accept: isChinese },
  {
    pattern: /(?<![\w.-])[A-Z]{0,4}\d(?:[ .-]?\d){5,14}[A-Z\d]{0,8}(?!\w)/g,
    accept: (value, before) => CUE.test(before) && !/^(?:19|20)\d\d-\d\d-\d\d$|^\d\d[.-]\d\d[.-]\d{4}$/.test(value),
  },
]);

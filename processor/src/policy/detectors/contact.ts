import { isIPv4, isIPv6 } from "node:net";
import { detectorOf, digitsOf, REFERENCE_CUE, type Shape } from "./detector.ts";

/** Latin only: in Chinese or Japanese, no space parts an address from the words around it. */
const LETTER = String.raw`A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f`;
const FILE_NAME = /\.(?:png|jpe?g|gif|svg|webp|css|[cm]?js|ts|json|ya?ml|service|socket|timer)$/i;
const IN_URL = /:\/\/[^\s/]*$/;

const DOMAIN = String.raw`(?:[${LETTER}\d][${LETTER}\d-]{0,62}\.){1,6}[A-Za-z]{2,24}(?![${LETTER}\d(]|:[/~])`;

const addressWith = (at: string): Shape => ({
  needs: at,
  pattern: new RegExp(
    String.raw`(?<![${LETTER}\d])[${LETTER}\d][${LETTER}\d._%+'-]{0,63}${at.replace("[", "\\[")}${DOMAIN}`,
    "g",
  ),
  accept: (value, before) => !FILE_NAME.test(value) && !value.startsWith("git@") && !IN_URL.test(before),
});

export const email = detectorOf("email", 128, ["@", "%40", "[at]"].map(addressWith));

const PHONE_CUE =
  /(?:phone|\btel|mobile?|m[oó]vil|\bcell|\bcall|\bdial|\bfax|whatsapp|\bsms|\btext me|\bring me|\breach me|tel[eé]fono?|handy|电话|手机|電話)[^\d\n]{0,20}$/i;
const DATE = /^\+?(?:\d{4}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2(?:19|20)\d\d)(?!\d)/;
const DECIMAL = /^\+?\d+\.\d+$/;

const hasDigits = (value: string, least: number, most: number): boolean =>
  digitsOf(value).length >= least && digitsOf(value).length <= most && !DATE.test(value) && !DECIMAL.test(value);

export const phone = detectorOf("phone", 40, [
  {
    needs: "+",
    pattern: /(?<![\w+)])\+[1-9](?:[ .-]?\(?\d\)?){6,14}(?<=\d)(?!\w)/g,
    accept: (value) => hasDigits(value, 9, 15),
  },
  {
    // North America.
    pattern: /(?<![\w.-])(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}(?!\w|[.-]\d)/g,
    accept: (_, before) => !REFERENCE_CUE.test(before) && !/\d $/.test(before),
  },
  {
    // Most other countries dial a zero first.
    pattern: /(?<![\w.,:/-])\(?0[1-9]\d{0,3}\)?(?:[ ./-]\d{2,8}){1,4}(?!\w|[.:-]\d)/g,
    accept: (value, before) => hasDigits(value, 10, 12) && !REFERENCE_CUE.test(before) && !/\d $/.test(before),
  },
  {
    pattern: /(?<![\w.+-])\(?\d\)?(?:[ .-]?\d\)?){6,14}(?<=\d)(?!\w|[.:-]\d)/g,
    accept: (value, before) => PHONE_CUE.test(before) && hasDigits(value, 7, 15) && !REFERENCE_CUE.test(before),
  },
]);

const VERSION_CUE = /(?:version|\bver|\bv|release|build|firmware|section|clause|chapter|\boid|==)[\s.:="'(]{0,4}$/i;
/** These name no machine in particular. */
const NOBODY = /^(?:0\.|127\.|255\.)/;

export const ip = detectorOf("ip", 48, [
  {
    pattern: /(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)/g,
    accept: (value, before) => isIPv4(value) && !NOBODY.test(value) && !VERSION_CUE.test(before),
  },
  {
    needs: ":",
    pattern: /(?<![\w:])[\da-f]{4}(?::[\da-f]{0,4}){1,6}:[\da-f]{1,4}(?!\w|:[\da-f])/gi,
    accept: (value) => isIPv6(value) && /\d/.test(value),
  },
]);

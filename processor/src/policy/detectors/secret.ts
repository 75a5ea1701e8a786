import { detectorOf } from "./detector.ts";

const ISSUED = [
  String.raw`sk-[\w-]{20,250}`,
  String.raw`(?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|hf|gsk|npm|r8|dop_v1|shpat|pypi)[_-][\w-]{20,250}`,
  String.raw`(?:glpat|xai|pplx|xox[abeprs]|xapp|GOCSPX)-[\w-]{18,250}`,
  String.raw`(?:AKIA|ASIA)[A-Z\d]{16}\b`,
  String.raw`AIza[\w-]{35}`,
  String.raw`(?:ya29|hvs|SG)\.[\w.-]{30,2048}`,
  String.raw`eyJ[\w-]{10,2048}\.eyJ[\w.-]{10,8192}`,
];

/** What documentation and templates put where a secret would be. */
const STAND_IN = /^[$<{[%(*]|x{5}|\*{3}|\.{3}|your|example|placeholder|changeme|redacted|_here|-here/i;
const CODE =
  /^[A-Za-z_][\w]*(?:\.[A-Za-z_]\w*)*[([]|^[a-z_]+(?:\.[A-Za-z_]\w*)+$|^[A-Z\d]+(?:_[A-Z\d]+)+$|^(?:env|file|vault|https?):|^[.~]?\//;

const isMixed = (value: string): boolean => /\d/.test(value) && /[a-z]/i.test(value);
const isReal = (value: string): boolean => isMixed(value) && !STAND_IN.test(value) && !CODE.test(value);

export const secret = detectorOf("secret", 160, [
  {
    pattern: new RegExp(String.raw`(?<![\w-])(?:${ISSUED.join("|")})(?<!\.)`, "g"),
    accept: (value) => /[\dA-Z]/.test(value.slice(4)) && !/x{5}|your/i.test(value),
  },
  {
    // Without its last line too, so that a stream can tell where it starts before it has ended.
    needs: "PRIVATE KEY",
    pattern:
      /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:\s{1,16}[\w+/=]{16,8192}){1,128}(?:\s{1,16}(?:[\w+/=]{1,15}\s{1,16}){0,2}-----END [A-Z ]{11,40}-----)?/g,
  },
  {
    needs: "://",
    pattern: /:\/\/[^\s:/@]{0,64}:([^\s/@"']{3,100})@/dg,
    accept: (value) => !/^pass(?:word)?$/i.test(value) && !STAND_IN.test(value),
  },
  { needs: "hooks.slack.com", pattern: /hooks\.slack\.com\/services\/([\w/]{30,100})/dg, accept: isReal },
  { pattern: /\b(?:Bearer|Basic) ([\w+/~-][\w.+/=~-]{15,2048})(?<!\.)/dg, accept: isReal },
  {
    pattern:
      /(?:secret|(?<!page_?|next_?)token|passw(?:or)?d|pwd|passphrase|(?:api|access|account|private|auth|signing|secret)[ _-]?key)["']?(?: {0,2}(?:[:=]|=>|:=) {0,2}| is:? )["'`]?([^\s"'`,;&\\]{8,256})(?<![.)}\]])/dgi,
    accept: isReal,
  },
]);

/**
 * The longest answer of each well-known family, which the price catalogue lacks. Anthropic requires a cap, and
 * providers refuse one above their own. The first match counts.
 */
const OUTPUT_CAPS: readonly (readonly [family: RegExp, tokens: number])[] = [
  [/claude-3-(haiku|sonnet|opus)/, 4_096],
  [/claude-3[-.]5/, 8_192],
  [/claude-3[-.]7/, 64_000],
  [/claude-(opus-4([-.][01])?(-\d{8}|@|$)|4-opus)/, 32_000],
  [/claude-((sonnet|haiku|opus)-4[-.]5|sonnet-4([-.]0)?(-\d{8}|@|$)|4-sonnet)/, 64_000],
  [/claude-[a-z]+-(4[-.][6-9]|[5-9])/, 128_000],
  [/gpt-4o-2024-05-13|gpt-4-turbo|gpt-3\.?5-turbo/, 4_096],
  [/gpt-4o(-mini)?(-\d{4}|$)|gpt-5[.\d]*-chat/, 16_384],
  [/gpt-4\.1/, 32_768],
  [/gpt-5-pro/, 272_000],
  [/gpt-5/, 128_000],
  [/(^|\/)o1-mini/, 65_536],
  [/(^|\/)(o1(-pro)?|o3(-mini|-pro)?|o4-mini)(-\d{4}|$)/, 100_000],
  [/gemini-(1\.5|2\.0)-(flash|pro)/, 8_192],
  [/gemini-(2\.5|3(\.\d)?)-(flash|pro)(?!.*(image|tts|live|audio))/, 65_536],
  [/amazon\.nova-(micro|lite|pro)-v1/, 10_000],
];

export function outputCapOf(model: string): number | undefined {
  const name = model.toLowerCase();
  return OUTPUT_CAPS.find(([family]) => family.test(name))?.[1];
}

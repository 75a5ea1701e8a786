import type { Capabilities } from "./capabilities.ts";

type Traits = Pick<Capabilities, "features" | "parameters" | "thinking">;

const NO_REASONING: Traits = { features: { reasoning: false } };
const NO_SAMPLING = { temperature: false, top_p: false, top_k: false };

/** How well-known families take reasoning and sampling settings, which price lists do not say. The first match counts. */
const FAMILIES: readonly (readonly [family: RegExp, traits: Traits])[] = [
  [/claude-3-(haiku|sonnet|opus)|claude-3[-.]5/, NO_REASONING],
  [/claude-(3[-.]7|4-|[a-z]+-4([-.][0-5]\b|[-@]2025|$))/, { features: {}, thinking: "budget" }],
  [/claude-[a-z]+-(4[-.][7-9]|[5-9])\b/, { features: {}, thinking: "effort", parameters: NO_SAMPLING }],
  [/gpt-(3\.?5|4)|gpt-5-chat|o1-mini/, NO_REASONING],
  [
    /(^|\/)(o[134](-mini|-pro)?|gpt-5(-mini|-nano|-pro|-codex)?)(-\d{4}|$)/,
    {
      features: { reasoning: true },
      parameters: { ...NO_SAMPLING, presence_penalty: false, frequency_penalty: false },
    },
  ],
  [/gpt-[5-9]/, { features: { reasoning: true } }],
  [/gemini-(1\.5|2\.0)/, NO_REASONING],
  [/gemini-2\.5/, { features: {}, thinking: "budget" }],
  [/gemini-[3-9]/, { features: {}, thinking: "effort" }],
  [/(^|[/.])(meta-)?(llama-?[34]|mistral-large|codestral|ministral)/, NO_REASONING],
];

/** `model` is the public name of a model, not that of a deployment. */
export function traitsOf(model: string): Traits | undefined {
  const name = model.toLowerCase();
  return FAMILIES.find(([family]) => family.test(name))?.[1];
}

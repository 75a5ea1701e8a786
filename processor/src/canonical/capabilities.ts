export const FEATURES = [
  "tools",
  "images",
  "documents",
  "audio",
  "video",
  "structuredOutput",
  "reasoning",
  /** Tools that the provider runs and that send data to others, such as web search or a remote MCP server. */
  "externalTools",
] as const;
export type Feature = (typeof FEATURES)[number];

/** Settings that some models refuse. The names are Chat's, whichever dialect the target speaks. */
export const PARAMETERS = [
  "temperature",
  "top_p",
  "top_k",
  "stop",
  "seed",
  "presence_penalty",
  "frequency_penalty",
] as const;
export type Parameter = (typeof PARAMETERS)[number];

/** What a target can do. What is not known is absent here, and assumed to work. */
export interface Capabilities {
  readonly contextWindow?: number;
  readonly maxOutputTokens?: number;
  readonly features: Readonly<Partial<Record<Feature, boolean>>>;
  readonly parameters?: Readonly<Partial<Record<Parameter, boolean>>>;
  /** For a Claude or Gemini that takes only one: a number of tokens to think for (older models), or a level. */
  readonly thinking?: "budget" | "effort";
  /** Whether it takes marks that say what to cache. */
  readonly cacheMarks?: boolean;
}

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

/** What a target can do. What is not known is absent here, and assumed to work. */
export interface Capabilities {
  readonly contextWindow?: number;
  readonly maxOutputTokens?: number;
  readonly features: Readonly<Partial<Record<Feature, boolean>>>;
}

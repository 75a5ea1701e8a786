export const DIALECT_NAMES = ["chat", "responses", "messages", "gemini", "converse"] as const;
export type DialectName = (typeof DIALECT_NAMES)[number];

export const SOURCES = ["system", "user", "assistant", "reasoning", "tool", "other"] as const;
/** Whose words a text is. `system` includes tool definitions; `tool` is what a tool returned. */
export type Source = (typeof SOURCES)[number];

/** One text of a request or an answer. */
export interface Passage {
  readonly source: Source;
  /** Where it is, such as `messages[2].content`. */
  readonly path: string;
  text: string;
  /** It is JSON source, such as a tool's arguments, and must stay valid. */
  readonly isJson?: boolean;
  /** A provider has signed it, and would refuse it if it changed. */
  readonly isFixed?: boolean;
}

import type { Json } from "../wire/json.ts";
import { textAt } from "./shared/reading.ts";
import type { Source } from "./texts-passage.ts";

/** Where a dialect keeps its texts, and whose they are. */
export interface TextLayout {
  /** The key of the list of turns. */
  readonly conversation: string;
  /** Whose words are under a key. */
  readonly sources: ReadonlyMap<string, Source>;
  /** Keys whose strings no model reads as text, besides ids and signatures. */
  readonly opaque?: readonly string[];
  /** What an object holds, if it says. `signed` is reasoning with its signature. */
  classify(object: Json): Source | "signed" | "opaque" | "unreadable" | undefined;
  /** Whether a member is the caller's own JSON, in which no key means anything to the API. */
  isData(key: string, object: Json): boolean;
}

const ROLES = new Map<string, Source>([
  ["system", "system"],
  ["developer", "system"],
  ["user", "user"],
  ["assistant", "assistant"],
  ["model", "assistant"],
  ["tool", "tool"],
  ["function", "tool"],
]);

export function sourceOfRole(object: Json): Source | undefined {
  return ROLES.get(textAt(object, "role"));
}

export function sourceTable(table: Readonly<Record<string, Source>>): ReadonlyMap<string, Source> {
  return new Map(Object.entries(table));
}

import type { Json } from "../wire/json.ts";
import type { Splice } from "../wire/json-splice.ts";
import type { RawJson } from "../wire/json-write.ts";

/** The start of a conversation, in no dialect. */
export interface Opening {
  readonly system?: string;
  readonly turns: readonly { readonly role: "user" | "assistant"; readonly text: string }[];
}

export type Prepend = (body: Json, splice: Splice, opening: Opening) => void;

export function rawItems(list: Json | undefined): RawJson[] {
  return list?.items().map((item) => item.raw()) ?? [];
}

export function paragraphs(first: string, second: Json | undefined): string {
  return second?.string() ? `${first}\n\n${second.string()}` : first;
}

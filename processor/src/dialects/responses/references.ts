import type { Json } from "../../wire/json.ts";
import type { Losses } from "../shared/losses.ts";
import { textAt } from "../shared/reading.ts";

/** In the id of each item that the gateway made up. No provider has stored such an item. */
export const MADE_UP = "sluice";
export const STORED =
  "names state that this model's provider has not stored. Send the whole conversation, with store: false";

const MAX_ITEMS_BEFORE_CALL = 8;

export function isMadeUp(id: string): boolean {
  return id.startsWith(MADE_UP, id.indexOf("_") + 1);
}

export function isReference(item: Json): boolean {
  return item.get("type")?.is("item_reference") ?? !item.get("role");
}

/**
 * Accounts for a reference to an item that the target does not have. The AI SDK sends these unless told `store: false`.
 * A tool loop can do without the reasoning and the remark that led to a call; a conversation cannot do without an answer.
 */
export function lackReference(items: readonly Json[], index: number, losses: Losses): undefined {
  const item = items[index];
  if (!item) return;
  const next = items.slice(index + 1, index + MAX_ITEMS_BEFORE_CALL).find((each) => !isReference(each));
  if (textAt(item, "id").startsWith("rs_")) losses.hint("reasoning_history");
  else if (isMadeUp(textAt(item, "id")) && textAt(next, "type").endsWith("_call"))
    losses.hint("input[].item_reference");
  else losses.unsupported(item.path, STORED);
}

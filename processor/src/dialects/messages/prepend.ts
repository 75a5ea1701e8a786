import type { JsonValue } from "../../wire/json-write.ts";
import { type Prepend, paragraphs, rawItems } from "../prepend-opening.ts";
import { textAt } from "../shared/reading.ts";
import { textBlock } from "./survey.ts";

/** Claude Code's first system block, which the provider removes by its position. */
const ATTRIBUTION = "x-anthropic-billing-header";

export const prepend: Prepend = (body, splice, { system, turns }) => {
  const own = body.get("system");
  if (system && own?.kind === "array") {
    const blocks: JsonValue[] = rawItems(own);
    const position = textAt(own.items()[0], "text").startsWith(ATTRIBUTION) ? 1 : 0;
    splice.set(body, "system", blocks.toSpliced(position, 0, textBlock(system)));
  } else if (system) splice.set(body, "system", paragraphs(system, own));
  const messages = turns.map(({ role, text }) => ({ role, content: text }));
  splice.set(body, "messages", [...messages, ...rawItems(body.get("messages"))]);
};

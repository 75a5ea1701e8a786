import type { JsonValue } from "../../wire/json-write.ts";
import { type Prepend, rawItems } from "../prepend-opening.ts";
import { promptOf } from "./survey.ts";

export const prepend: Prepend = (whole, splice, { system, turns }) => {
  const body = promptOf(whole) ?? whole.need("input").need("converse");
  if (system) splice.set(body, "system", [{ text: system }, ...rawItems(body.get("system"))]);
  const messages = turns.map(({ role, text }): { role: string; content: JsonValue[] } => ({
    role,
    content: [{ text }],
  }));
  const own = body.get("messages")?.items() ?? [];
  const last = messages.at(-1);
  // Roles must alternate, so two turns of one speaker become one.
  if (last && own[0]?.need("role").is(last.role)) last.content.push(...rawItems(own.shift()?.need("content")));
  splice.set(body, "messages", [...messages, ...own.map((message) => message.raw())]);
};

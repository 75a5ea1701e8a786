import type { Prepend } from "../prepend-opening.ts";
import { field, keyOf, list, promptOf } from "./fields.ts";

export const prepend: Prepend = (whole, splice, { system, turns }) => {
  const body = promptOf(whole);
  if (system) {
    const own = list(field(body, "systemInstruction")?.get("parts")).map((part) => part.raw());
    splice.set(body, keyOf(body, "systemInstruction"), { parts: [{ text: system }, ...own] });
  }
  splice.set(body, "contents", [
    ...turns.map(({ role, text }) => ({ role: role === "assistant" ? "model" : role, parts: [{ text }] })),
    ...list(body.get("contents")).map((content) => content.raw()),
  ]);
};

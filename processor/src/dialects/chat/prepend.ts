import { type Prepend, rawItems } from "../prepend-opening.ts";

export const prepend: Prepend = (body, splice, { system, turns }) => {
  splice.set(body, "messages", [
    ...(system ? [{ role: "system", content: system }] : []),
    ...turns.map(({ role, text }) => ({ role, content: text })),
    ...rawItems(body.get("messages")),
  ]);
};

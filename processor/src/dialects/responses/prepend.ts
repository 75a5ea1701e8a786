import { type Prepend, paragraphs, rawItems } from "../prepend-opening.ts";

export const prepend: Prepend = (body, splice, { system, turns }) => {
  if (system) splice.set(body, "instructions", paragraphs(system, body.get("instructions")));
  if (turns.length === 0) return;
  const input = body.get("input");
  const said = input?.kind === "string" && !input.is("") ? [{ role: "user", content: input.raw() }] : [];
  const own = input?.kind === "string" ? said : rawItems(input);
  splice.set(body, "input", [...turns.map(({ role, text }) => ({ role, content: text })), ...own]);
};

import { Refusal } from "../canonical/failure.ts";
import type { Opening } from "../dialects/prepend-opening.ts";

/** Texts with `{{variables}}`, and the values of those that a caller may leave out. */
export interface Template extends Opening {
  readonly defaults: Readonly<Record<string, string>>;
}

/** A backslash makes the braces plain text. */
const SLOT = /\\\{\{|\{\{ {0,8}([A-Za-z_]\w{0,63}) {0,8}\}\}/g;
const MAX_RENDERED_LENGTH = 32 * 1024 * 1024;

/** In order of first use. */
export function variablesOf({ system = "", turns }: Opening): string[] {
  const slots = [system, ...turns.map(({ text }) => text)].flatMap((text) => [...text.matchAll(SLOT)]);
  return [...new Set(slots.flatMap(([, name]) => name ?? []))];
}

/** One pass, so a value that looks like a variable stays as it is. Throws a `Refusal`. */
export function render(template: Template, given: ReadonlyMap<string, string>, title: string): Opening {
  const values = new Map([...Object.entries(template.defaults), ...given]);
  const missing = variablesOf(template).filter((name) => !values.has(name));
  if (missing.length > 0) {
    const names = `${missing.length > 1 ? "variables" : "variable"} ${missing.map((name) => `"${name}"`).join(", ")}`;
    throw new Refusal("invalid-request", `The prompt ${title} needs the ${names}.`, {
      code: "missing_prompt_variable",
      param: `x-gateway.prompt.variables.${missing[0]}`,
    });
  }
  let length = 0;
  const fill = (text: string): string =>
    text.replace(SLOT, (_, name: string | undefined) => {
      const value = name === undefined ? "{{" : (values.get(name) ?? "");
      length += value.length;
      if (length <= MAX_RENDERED_LENGTH) return value;
      throw new Refusal("too-large", `The variables of ${title} come to over ${MAX_RENDERED_LENGTH} characters.`);
    });
  const turns = template.turns.map(({ role, text }) => ({ role, text: fill(text) }));
  // Providers refuse an empty turn.
  return { system: fill(template.system ?? ""), turns: turns.filter(({ text }) => text.trim() !== "") };
}

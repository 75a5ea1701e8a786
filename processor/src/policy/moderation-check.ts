/** Asks a model that speaks OpenAI's moderation API. */
import type { HookSettings } from "../config/sections/policy.ts";
import { Json } from "../wire/json.ts";
import type { Check } from "./hook.ts";

/** Within what these models read of one input, and of one request. */
const INPUT_LENGTH = 8000;
const INPUT_OVERLAP = 200;
const INPUTS_PER_REQUEST = 32;

export function moderationCheck({ model, categories }: NonNullable<HookSettings["moderation"]>): Check {
  return async (passages, { subject, dataClass, pace }) => {
    const whole = passages.map(({ text }) => text).join("\n\n");
    const inputs: string[] = [];
    for (let at = 0; at === 0 || at + INPUT_OVERLAP < whole.length; at += INPUT_LENGTH - INPUT_OVERLAP) {
      inputs.push(whole.slice(at, at + INPUT_LENGTH).toWellFormed());
    }
    const kinds = new Set<string>();
    while (inputs.length > 0) {
      const input = inputs.splice(0, INPUTS_PER_REQUEST);
      const results = Json.parse(await subject.moderate({ model, input }, dataClass, pace.signal)).need("results");
      if (results.items().length === 0) throw results.mustBe("a list of verdicts");
      for (const kind of results.items().flatMap(flaggedIn)) if (categories?.includes(kind) ?? true) kinds.add(kind);
    }
    // The verdict is on the whole, so it has no place.
    return [[...kinds].map((kind) => ({ kind, start: 0, end: 0 }))];
  };
}

/** Mistral's verdicts have categories, but no `flagged`. */
function flaggedIn(result: Json): string[] {
  const named = result.need("categories").entries();
  const kinds = named.filter(([, value]) => value.source() === "true").map(([kind]) => kind.slice(0, 64));
  return kinds.length === 0 && result.get("flagged")?.boolean() ? ["flagged"] : kinds;
}

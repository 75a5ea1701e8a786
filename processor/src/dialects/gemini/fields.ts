import type { Json } from "../../wire/json.ts";
import type { Losses } from "../shared/losses.ts";

// Google takes every field in camel case or in snake case.

const snakeNames = new Map<string, string>();

/** `name` is one of ours, never the caller's, so the table stays small. */
function snake(name: string): string {
  let spelling = snakeNames.get(name);
  if (spelling === undefined) {
    spelling = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    snakeNames.set(name, spelling);
  }
  return spelling;
}

export function spellings(...names: string[]): string[] {
  return names.flatMap((name) => [name, snake(name)]);
}

/** The key under which the object holds this field, or would. */
export function keyOf(object: Json | undefined, name: string): string {
  return object?.member(snake(name)) ? snake(name) : name;
}

export function field(object: Json | undefined, name: string): Json | undefined {
  const camel = object?.get(name);
  const other = snake(name) === name ? undefined : object?.get(snake(name));
  if (camel && other) throw other.mustBe(`left out, as ${camel.path} is the same field`);
  return camel ?? other;
}

/** A list of one may be given as its only item. */
export function list(node: Json | undefined): Json[] {
  if (!node) return [];
  return node.kind === "array" ? node.items() : [node];
}

export function rest(object: Json | undefined, losses: Losses, read: string[], hints: string[] = []): void {
  if (object) losses.rest(object, spellings(...read), spellings(...hints));
}

/** A token count may wrap the request whose tokens it counts. */
export function promptOf(body: Json): Json {
  return field(body, "generateContentRequest") ?? body;
}

import { z } from "zod";
import { type ApiRequest, refuse } from "./api.ts";

export type Fields = Readonly<Record<string, unknown>>;

export function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const anyObject = z.custom<Fields>(isObject, "Input should be an object");

/** Fields that the API knows and the simulator does not read. */
export function unread(names: string): Record<never, never> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, z.unknown().optional()]));
}

/** Parses a part of the body, found at `path`, or refuses the request with the first mistake. */
export function read<T>(request: ApiRequest, schema: z.ZodType<T>, value: unknown, path = ""): T {
  if (request.body === undefined) refuse("The request body is not valid JSON.");
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  for (const issue of result.error.issues) {
    const unknown = issue.code === "unrecognized_keys";
    if (unknown && request.account.options.allowUnknownFields) continue;
    const param = [path, ...issue.path, unknown ? issue.keys[0] : ""].filter((step) => step !== "").join(".");
    if (unknown) refuse(`${param}: Extra inputs are not permitted`, { param, code: "unknown_parameter" });
    refuse(`${param || "body"}: ${issue.message}`, { param, code: "invalid_value" });
  }
  // Only tolerated fields were in the way, and no schema here transforms its input.
  return value as T;
}

/** Every schema within a JSON Schema. A property that is merely named like a keyword is not taken for one. */
export function* subschemas(schema: unknown): Generator<Fields> {
  if (!isObject(schema)) return;
  yield schema;
  const named = [schema.properties, schema.$defs, schema.definitions].filter(isObject).flatMap(Object.values);
  const listed = [schema.items, schema.prefixItems, schema.anyOf, schema.oneOf, schema.allOf].flat();
  for (const child of [named, listed].flat()) yield* subschemas(child);
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The text of content that is a string, or a list of parts of which some have `text`. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return "";
  return content.flatMap((part) => (isObject(part) && typeof part.text === "string" ? [part.text] : [])).join("\n");
}

export function firstRepeated(values: readonly string[]): string | undefined {
  const seen = new Set<string>();
  return values.find((value) => seen.size === seen.add(value).size);
}

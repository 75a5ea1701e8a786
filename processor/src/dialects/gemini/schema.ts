import type { Json } from "../../wire/json.ts";
import type { Splice } from "../../wire/json-splice.ts";
import { RawJson } from "../../wire/json-write.ts";
import { textAt } from "../shared/reading.ts";
import { parseSource, rewriteSchema } from "../shared/schema.ts";

const COUNTS = /^(min|max)(Items|Length|Properties)$/;

/** Google's subset of OpenAPI, as JSON Schema. */
export function fromOpenApi(schema: Json): string {
  if (schema.kind !== "object") throw schema.mustBe("a schema object");
  const nullable = schema.get("nullable")?.boolean() ?? false;
  const isNumeric = /^(integer|number)$/i.test(textAt(schema, "type"));
  const members = schema.entries().flatMap(([spelling, value]) => {
    const key = spelling.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
    if (value.kind === "null" || key === "nullable" || key === "propertyOrdering") return [];
    const name = key === "ref" || key === "defs" ? `$${key}` : key;
    return [`${JSON.stringify(name)}:${keyword(key, value, nullable, isNumeric)}`];
  });
  return `{${members.join(",")}}`;
}

function keyword(key: string, value: Json, nullable: boolean, isNumeric: boolean): string {
  const orNull = (sources: string[], nothing: string): string =>
    `[${[...sources, ...(nullable ? [nothing] : [])].join(",")}]`;
  if (key === "type" && value.kind === "string") {
    const type = JSON.stringify(value.string().toLowerCase());
    return nullable ? orNull([type], '"null"') : type;
  }
  if (key === "enum")
    return orNull(
      value.items().map((item) => (isNumeric ? unquoted(item) : item.source())),
      "null",
    );
  if (key === "anyOf") return orNull(value.items().map(fromOpenApi), '{"type":"null"}');
  if (key === "items") return fromOpenApi(value);
  if (key === "ref") return value.source().replace("#/defs/", () => "#/$defs/");
  if (key === "properties" || key === "defs")
    return `{${value
      .entries()
      .map(([name, inner]) => `${JSON.stringify(name)}:${fromOpenApi(inner)}`)
      .join(",")}}`;
  return COUNTS.test(key) ? unquoted(value) : value.source();
}

/** Protobuf writes 64-bit numbers as strings, and an enum's members are strings whatever its type. */
function unquoted(value: Json): string {
  return value.kind === "string" && /^-?(0|[1-9]\d*)(\.\d+)?$/.test(value.string()) ? value.string() : value.source();
}

/** Gemini allows no ordinary keyword beside a `$ref`, so such a reference moves into an `anyOf` of one. */
export function responseSchema(source: string): RawJson {
  const isolate = (schema: Json, splice: Splice): void => {
    const reference = schema.get("$ref");
    if (!reference || schema.entries().every(([key]) => key.startsWith("$"))) return;
    splice.delete(schema, "$ref").set(schema, "anyOf", [{ $ref: reference.raw() }]);
  };
  return new RawJson(source.includes("$ref") ? rewriteSchema(parseSource(source), isolate) : source);
}

import { type Fields, isObject } from "./shape.ts";

const MAX_DEPTH = 12;
const MAX_VALUES = 1000;
const FORMATS: Fields = {
  date: "2026-01-01",
  "date-time": "2026-01-01T00:00:00Z",
  email: "simulator@example.com",
  uri: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000",
};

/** A small value that fits a JSON Schema, or Google's upper-case subset of it. Patterns are not honoured. */
export function exampleOf(root: unknown): unknown {
  let values = 0;

  function example(schema: unknown, depth: number): unknown {
    if (!isObject(schema) || depth > MAX_DEPTH || ++values > MAX_VALUES) return null;
    const inner = (child: unknown): unknown => example(child, depth + 1);
    if (typeof schema.$ref === "string") return inner(resolve(root, schema.$ref));
    if ("const" in schema) return schema.const;
    if (Array.isArray(schema.enum)) return schema.enum[0];
    const choices = schema.anyOf ?? schema.oneOf ?? schema.allOf;
    if (Array.isArray(choices) && !schema.properties) return inner(choices[0]);

    switch (
      [schema.type]
        .flat()
        .find((type) => typeof type === "string")
        ?.toLowerCase()
    ) {
      case "string":
        return FORMATS[String(schema.format)] ?? stringFor(schema);
      case "integer":
      case "number":
        return numberFor(schema);
      case "boolean":
        return true;
      case "null":
        return null;
      case "array":
        return Array.from({ length: size(schema.minItems, 0) }, () => inner(schema.items));
      default: {
        const properties = isObject(schema.properties) ? schema.properties : {};
        const names = Array.isArray(schema.required) ? schema.required.map(String) : Object.keys(properties);
        return Object.fromEntries(names.map((name) => [name, inner(properties[name])]));
      }
    }
  }

  return example(root ?? {}, 0);
}

function resolve(root: unknown, reference: string): unknown {
  const steps = reference.split("/").slice(1);
  return steps.reduce((node, step) => (isObject(node) ? node[step] : undefined), root);
}

function size(bound: unknown, fallback: number): number {
  return Math.min(Number(bound ?? fallback), MAX_VALUES);
}

function stringFor(schema: Fields): string {
  return "simulated".padEnd(size(schema.minLength, 0), "x").slice(0, size(schema.maxLength, MAX_VALUES));
}

function numberFor({ minimum, maximum, exclusiveMinimum, exclusiveMaximum }: Fields): number {
  const low = Number(minimum ?? Number(exclusiveMinimum ?? -Infinity) + 1);
  const high = Number(maximum ?? Number(exclusiveMaximum ?? Infinity) - 1);
  return low > high ? (low + high) / 2 : Math.min(Math.max(1, low), high);
}

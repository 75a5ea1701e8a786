import { z } from "zod";
import { configSchema } from "./schema.ts";

/** The config's JSON Schema, for editors. */
export function configJsonSchema(): string {
  const schema = z.toJSONSchema(configSchema, { io: "input", target: "draft-7" });
  const withIgnoredKeys = { ...schema, title: "Sluice configuration", patternProperties: { "^(x-|\\$schema$)": {} } };
  return `${JSON.stringify(withIgnoredKeys, undefined, 2)}\n`;
}

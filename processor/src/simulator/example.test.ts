import { expect, test } from "@jest/globals";
import { exampleOf } from "./example.ts";

test.each([
  {
    name: "required properties only",
    schema: { properties: { a: { const: 2 }, b: {} }, required: ["a"] },
    want: { a: 2 },
  },
  { name: "Google's upper case", schema: { type: "BOOLEAN" }, want: true },
  { name: "a reference", schema: { $ref: "#/$defs/u", $defs: { u: { enum: ["c", "f"] } } }, want: "c" },
  { name: "a lower bound", schema: { type: "integer", exclusiveMinimum: 4 }, want: 5 },
  { name: "a narrow range", schema: { type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 }, want: 0.5 },
  {
    name: "lengths",
    schema: { type: "array", minItems: 2, items: { type: "string", maxLength: 3 } },
    want: ["sim", "sim"],
  },
  { name: "endless recursion", schema: { $ref: "#" }, want: null },
])("fits $name", ({ schema, want }) => {
  expect(exampleOf(schema)).toEqual(want);
});

import { expect, test } from "@jest/globals";
import { Json } from "../wire/json.ts";
import { checkTemplate, withLabel } from "./changes.ts";
import { findVersion, PROMPT, type Records, type Share } from "./registry.ts";
import { promptRequestIn } from "./request.ts";
import { render } from "./template.ts";

const prompt = { team: "t", name: "p", latest: 3, labels: {} };

function assigned(weights: number[]): number[] {
  const shares: Share[] = weights.map((weight, index) => ({ version: index + 1, weight }));
  const get = (kind: string, id: string) =>
    kind === PROMPT ? withLabel(prompt, "live", shares) : { version: Number(id.at(-1)) };
  return Array.from(
    { length: 2000 },
    (_, user) => findVersion({ get } as Records, "t", { name: "p", selector: "live" }, () => `u${user}`).version,
  );
}

test("a split follows its weights, and a growing share only gains callers", () => {
  const [before, after] = [assigned([45, 45, 10]), assigned([25, 25, 50])];
  expect(before.filter((version) => version === 3).length / 2000).toBeCloseTo(0.1, 1);
  expect(after.filter((version) => version === 3).length / 2000).toBeCloseTo(0.5, 1);
  expect(after.filter((version, user) => version !== before[user] && version !== 3)).toEqual([]);
});

test("variables are filled once, as text", () => {
  const template = { system: String.raw`{{ a }}|{{b}}|\{{a}}|{"x":{"y":1}}`, turns: [], defaults: { b: "$1" } };
  expect(render(template, new Map([["a", "{{b}}"]]), "p@1").system).toBe('{{b}}|$1|{{a}}|{"x":{"y":1}}');
});

test("every missing variable is named, whatever it is called", () => {
  const template = { system: "{{constructor}} {{b}}", turns: [], defaults: {} };
  expect(() => render(template, new Map(), "p@1")).toThrow('The prompt p@1 needs the variables "constructor", "b".');
});

test("the body wins over headers, and numbers keep their digits", () => {
  const headers = { "x-gateway-prompt": "p@live", "x-gateway-prompt-variables": '{"a":"1","b":"2"}' };
  const body = Json.parse(Buffer.from('{"x-gateway":{"prompt":{"variables":{"b":9007199254740993}}}}'));
  const variables = new Map(Object.entries({ a: "1", b: "9007199254740993" }));
  expect(promptRequestIn(headers, body)).toEqual({ name: "p", selector: "live", variables });
});

test.each([
  [() => withLabel(prompt, "latest", []), "A label is"],
  [() => withLabel(prompt, "live", [{ version: 4, weight: 1 }]), "has no version 4"],
  [
    () =>
      withLabel(
        prompt,
        "live",
        [1, 2].map((version) => ({ version, weight: 0 })),
      ),
    "needs a weight",
  ],
  [() => checkTemplate({ turns: [], defaults: {} }), "needs a system text or a message"],
  [() => checkTemplate({ system: "Hi", turns: [], defaults: { a: "" } }), "no text has {{a}}"],
])("change %# is refused", (change, complaint) => expect(change).toThrow(complaint));

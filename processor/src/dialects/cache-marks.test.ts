import { expect, test } from "@jest/globals";
import { translate } from "../../../test/support/translation.ts";

const say = (role: string, content: unknown) => ({ role, content });
const system = say("system", "Rules");
const history = [say("user", "One"), say("assistant", "Two"), say("user", "Three")];
const tools = ["a", "b"].map((name) => ({ type: "function", function: { name, parameters: { type: "object" } } }));
const claude = { quirks: { claude: true } };

/** The paths of the marks in what the provider gets. */
function marks(value: unknown, path = ""): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) =>
    key === "cache_control" || key === "cachePoint" ? [path.slice(1)] : marks(member, `${path}.${key}`),
  );
}

test.each([
  ["messages", { messages: [system, history[0]], tools }, {}, ["system.0"]],
  ["messages", { messages: [history[0]], tools }, {}, ["tools.1"]],
  ["messages", { messages: [system, ...history] }, {}, ["messages.2.content.0", "system.0"]],
  ["messages", { messages: [history[0]] }, {}, []],
  [
    "messages",
    { messages: [system, { ...history[0], cache_control: { type: "ephemeral" } }] },
    {},
    ["messages.0.content.0"],
  ],
  ["converse", { messages: [system, ...history] }, claude, ["messages.2.content.1", "system.1"]],
  ["converse", { messages: [history[0]], tools }, claude, ["toolConfig.tools.2"]],
  ["converse", { messages: [history[0]], tools }, { model: "us.amazon.nova-pro-v1:0" }, []],
  ["converse", { messages: [system, history[0]] }, { model: "us.amazon.nova-pro-v1:0" }, ["system.1"]],
  ["converse", { messages: [system, ...history] }, { model: "meta.llama3" }, []],
  ["gemini", { messages: [system, ...history] }, {}, []],
])("to %s, %j %j is marked at %j", (provider, body, target, want) => {
  expect(marks(translate("chat", provider, body, { ...target, cacheMarks: "5m" }).sent).sort()).toEqual(want);
});

test("a Messages client's plain strings become blocks that carry the mark and its lifetime", () => {
  const { sent } = translate(
    "messages",
    "messages",
    { system: "Rules", messages: history, max_tokens: 9 },
    { cacheMarks: "1h" },
  );
  const block = (text: string) => [{ type: "text", text, cache_control: { type: "ephemeral", ttl: "1h" } }];
  expect(sent).toMatchObject({
    system: block("Rules"),
    messages: [history[0], history[1], say("user", block("Three"))],
  });
});

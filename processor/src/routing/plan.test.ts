import { describe, expect, test } from "@jest/globals";
import { type Ask, planOf, requestOf, type Setup, snapshotOf } from "../../../test/support/routing.ts";
import type { Feature } from "../canonical/capabilities.ts";
import type { Conditions } from "./contract.ts";
import { calmConditions } from "./plan.ts";
import { chooseModel } from "./rules.ts";

const using = (...features: Feature[]): Ask => ({ facts: { features: new Set(features) } });
const sized = (inputTokens: number): Ask => ({ facts: { inputTokens } });
const window = (provider: string, contextWindow: number) => ({ provider, capabilities: { contextWindow } });
const order = (setup: Setup, ask?: Ask, conditions?: Partial<Conditions>) =>
  planOf(snapshotOf(setup), ask, { ...calmConditions(0), ...conditions })
    .targets.map(({ provider }) => provider.name)
    .join(" ");

describe("filters", () => {
  const eu = { region: "eu-west-1" };
  const blind = [{ provider: "a", capabilities: { images: false } }, "b"];

  test.each<[string, Setup, Ask, string]>([
    ["data-class", { app: { dataClass: "restricted" }, providers: { b: { dataClasses: ["restricted"] } } }, {}, "a"],
    ["region", { app: { regions: "eu-*" }, providers: { a: { region: "us-east-1" }, b: eu } }, {}, "a"],
    ["region", { app: { regions: "eu-*" }, providers: { b: eu } }, {}, "a"],
    ["retention", { app: { zeroRetention: true }, providers: { b: { zeroRetention: true } } }, {}, "a"],
    ["reserved", { providers: { a: { reservedFor: "team/other" }, b: { reservedFor: "team/app" } } }, {}, "a"],
    ["external-tools", { app: { externalTools: false } }, using("externalTools"), "a b"],
    ["external-tools", { app: { regions: "eu-*" }, providers: { a: eu, b: eu } }, using("externalTools"), "a b"],
    [
      "external-tools",
      { app: { externalTools: false }, targets: [{ provider: "a", alwaysUsesExternalTools: true }, "b"] },
      {},
      "a",
    ],
    ["capability", { targets: blind }, using("images"), "a"],
    ["context-length", { targets: [window("a", 1000), "b"] }, sized(2001), "a"],
    ["disabled", { providers: { a: { disabled: true } } }, {}, "a"],
    ["disabled", { targets: ["a", { provider: "b", disabled: true }] }, {}, "b"],
    ["pin", { app: { pin: { m: "b/x" } } }, {}, "a"],
    ["pin", {}, { only: "b" }, "a"],
    [
      "vector-space",
      { targets: ["a", { provider: "b", model: "y" }, { provider: "c", model: "z", baseModel: "x" }] },
      { operation: "embed" },
      "b",
    ],
  ])("%s drops what it must in %j", (filter, setup, ask, dropped) => {
    const plan = planOf(snapshotOf(setup), ask);
    expect(plan.dropped.map((each) => [each.target.provider.name, each.filter])).toEqual(
      dropped.split(" ").map((name) => [name, filter]),
    );
  });

  test.each([
    ["eu.anthropic.claude", "eu-*", "a"],
    ["eu.anthropic.claude", "eu-west-1", ""],
    ["global.anthropic.claude", "eu-*", ""],
    ["arn:aws:bedrock:eu-west-1:1:inference-profile/global.anthropic.claude", "eu-*", ""],
    ["anthropic.claude", "eu-west-1", "a"],
  ])("the profile %s, called in eu-west-1 by an app bound to %s, leaves %j", (model, regions, want) => {
    expect(order({ targets: [{ provider: "a", model }], providers: { a: eu }, app: { regions } })).toBe(want);
  });

  test("a target that might not do goes last, and is not refused", () => {
    expect(order({ targets: [window("a", 1000), "b"] }, sized(1500))).toBe("b a");
    expect(order({ targets: blind, app: { unsupported: "drop" } }, using("images"))).toBe("b a");
  });

  test("embeddings keep their space while its only target is off", () => {
    const targets = [
      { provider: "a", disabled: true },
      { provider: "b", model: "y" },
    ];
    expect(order({ targets }, { operation: "embed" })).toBe("");
  });

  test.each<[Setup, Ask, object]>([
    [{ app: { dataClass: "restricted" } }, {}, { kind: "policy", message: expect.stringContaining("restricted data") }],
    [{ targets: [blind[0] ?? ""] }, using("images"), { status: 400, message: expect.stringContaining("lacks images") }],
    [
      { targets: [window("a", 10), window("b", 20)] },
      sized(99),
      { message: expect.stringContaining("99 tokens > 20 maximum") },
    ],
    [{ targets: ["a"], providers: { a: { disabled: true } } }, {}, { status: 503, final: true }],
  ])("with no target left, %j is refused with the reason", (setup, ask, want) => {
    expect(planOf(snapshotOf(setup), ask).refusal).toMatchObject(want);
  });
});

describe("ranking", () => {
  const price = (provider: string, input: number, output: number) => ({ provider, price: { input, output } });
  const by = (values: Record<string, number>) => (target: { provider: { name: string } }) =>
    values[target.provider.name] ?? 0;
  const sessions = Array.from({ length: 4000 }, (_, index) => `session-${index}`);
  const homes = (setup: Setup, conditions?: Partial<Conditions>) => {
    const snapshot = snapshotOf(setup);
    const now = { ...calmConditions(0), ...conditions };
    return sessions.map((session) => planOf(snapshot, { session }, now).targets[0]?.provider.name);
  };
  const shareOf = (name: string, names: unknown[]) => names.filter((each) => each === name).length / names.length;
  const weighted = (...targets: (string | object)[]) => ({ model: { strategy: "weighted" }, targets });

  test("cost weighs input against output, and puts an unknown price last", () => {
    const setup = { model: { strategy: "cost" }, targets: ["c", price("a", 1, 10), price("b", 2, 2)] };
    expect(order(setup, sized(100))).toBe("b a c");
    expect(order(setup, sized(100_000))).toBe("a b c");
  });

  test("weights are shares of conversations, and weight 0 is only a fallback", () => {
    const setup = weighted({ provider: "c", weight: 0 }, { provider: "a", weight: 95 }, { provider: "b", weight: 5 });
    expect(shareOf("b", homes(setup))).toBeCloseTo(0.05, 1.7);
    expect(shareOf("c", homes(setup))).toBe(0);
    expect(order(setup)).toMatch(/c$/);
  });

  test("removing a target moves only its own sessions, and spreads them", () => {
    const before = homes(weighted("a", "b", "c"));
    const after = homes(weighted("a", "c"));
    expect(shareOf("b", before)).toBeCloseTo(1 / 3, 1);
    expect(after.filter((home, index) => home !== before[index] && before[index] !== "b")).toEqual([]);
    expect(
      shareOf(
        "a",
        after.filter((_, index) => before[index] === "b"),
      ),
    ).toBeCloseTo(0.5, 1);
  });

  test("a conversation is known by its session, else its client's session, else its opening", () => {
    const snapshot = snapshotOf(weighted("a", "b"));
    const conversation = (ask: Ask) => planOf(snapshot, ask).conversation;
    const opening = Buffer.from("one");
    expect(conversation({ session: "one", facts: { session: "two" } })).toBe(conversation({ facts: { opening } }));
    expect(conversation({ facts: { session: "two", opening } })).toBe(conversation({ session: "two" }));
    expect(conversation({ session: "one" })).not.toBe(conversation({ session: "two" }));
  });

  test("latency shares traffic among the fastest, and trickles to the rest", () => {
    const setup = { model: { strategy: "latency" }, targets: ["a", "b", "c"] };
    const latencyMs = by({ a: 900, b: 100, c: 110 });
    expect(shareOf("a", homes(setup, { latencyMs }))).toBe(0);
    expect(shareOf("b", homes(setup, { latencyMs }))).toBeCloseTo(0.5, 1);
    expect(order(setup, {}, { latencyMs, chance: 0.01 })).toMatch(/^a/);
  });

  test("quota prefers the account with the most left", () => {
    const setup = { model: { strategy: "quota" }, targets: ["a", "b", "c"] };
    expect(order(setup, {}, { quotaUsed: by({ a: 0.9, b: 0.2, c: 0.6 }) })).toBe("b c a");
  });

  test("the local region goes first, and the issuer of signatures before that", () => {
    const setup = { targets: ["a", "b", "c"], routing: { region: "here" }, providers: { b: { region: "here" } } };
    const issuers = [snapshotOf(setup).providers.get("c")?.account.issuer ?? ""];
    expect(order(setup)).toBe("b a c");
    expect(order(setup, { facts: { issuers } })).toBe("c b a");
  });
});

describe("choosing the model", () => {
  const models = { big: { targets: [{ provider: "c" }] } };
  const chosen = (setup: Setup, ask?: Ask) => {
    const snapshot = snapshotOf({ models, ...setup });
    const choice = chooseModel(snapshot, requestOf(snapshot, ask));
    return "kind" in choice ? choice.code : choice.model.name;
  };

  test.each<[object, Ask, Ask]>([
    [{ tenant: "acme-*" }, { tenant: "acme-eu" }, {}],
    [{ tag: ["vip", "plan=pro"] }, { tags: ["x", "plan=pro"] }, { tags: ["plan=free"] }],
    [{ minInputTokens: 1000 }, sized(1000), sized(999)],
    [{ maxInputTokens: 1000 }, sized(1000), sized(1001)],
    [{ needs: ["tools", "images"] }, using("images", "tools"), using("tools")],
    [{ model: "auto" }, { model: "auto" }, {}],
    [{ team: "team", app: "app" }, {}, { operation: "embed" }],
  ])("a rule on %j", (when, fitting, other) => {
    const routing = {
      rules: [
        { when: { app: "other" }, model: "m" },
        { when, model: "big" },
      ],
    };
    expect([chosen({ routing }, fitting), chosen({ routing }, other)]).toEqual(["big", "m"]);
  });

  test("a rule's tier goes first", () => {
    const routing = { rules: [{ when: { tag: "vip" }, tier: "premium" }] };
    expect(order({ routing, targets: ["a", { provider: "b", tier: "premium" }] }, { tags: ["vip"] })).toBe("b a");
  });

  test.each<[Setup, Ask, string]>([
    [{ app: { models: ["m"] }, routing: { rules: [{ when: {}, model: "big" }] } }, {}, "m"],
    [{ app: { models: ["m"] } }, { model: "big" }, "model_not_allowed"],
    [{}, { model: "none" }, "model_not_found"],
    [{ app: { disabled: true } }, {}, "app_disabled"],
    [{ model: { disabled: true } }, {}, "model_disabled"],
  ])("%j asked for %j gives %s", (setup, ask, want) => expect(chosen(setup, ask)).toBe(want));

  test("the lower output cap holds", () => {
    const cap = (setup: Setup) => planOf(snapshotOf(setup)).maxOutputTokens;
    expect(cap({ model: { maxOutputTokens: 500 }, app: { maxOutputTokens: 200 } })).toBe(200);
    expect(cap({ model: { maxOutputTokens: 500 } })).toBe(500);
    expect(cap({})).toBeUndefined();
  });
});

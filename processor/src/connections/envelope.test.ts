import { expect, test } from "@jest/globals";
import { Secret } from "../base/secret.ts";
import { Envelopes, localKey } from "./envelope.ts";

const [old, fresh] = [localKey(new Secret("a".repeat(32))), localKey(new Secret("b".repeat(32)))];
const binding = ["openai", "support", undefined, "https://api.openai.com"];
const value = new Secret("sk-planted-🦊");
const seal = () => new Envelopes(() => [old]).seal(value, binding);

test("another replica with the same key opens a value, whose stored form does not show it", async () => {
  const sealed = await seal();
  expect((await new Envelopes(() => [old]).unseal(sealed, binding)).reveal()).toBe("sk-planted-🦊");
  for (const part of sealed.split(".")) expect(Buffer.from(part, "base64url").includes("planted")).toBe(false);
  expect(await seal()).not.toBe(sealed);
});

test.each([
  { name: "another team", other: ["openai", "sales", undefined, "https://api.openai.com"] },
  { name: "a tenant", other: ["openai", "support", "acme", "https://api.openai.com"] },
  { name: "another address", other: ["openai", "support", undefined, "https://example.com"] },
  { name: "the same letters, cut elsewhere", other: ["openais", "upport", undefined, "https://api.openai.com"] },
])("a value does not open for $name", async ({ other }) => {
  await expect(new Envelopes(() => [old]).unseal(await seal(), other)).rejects.toThrow("another owner or address");
});

test("an altered or shortened value does not open", async () => {
  const sealed = await seal();
  for (let at = 0; at < sealed.length - 1; at++) {
    const altered = sealed.slice(0, at) + (sealed[at] === "A" ? "g" : "A") + sealed.slice(at + 1);
    for (const damaged of [altered, sealed.slice(0, at)]) {
      await expect(new Envelopes(() => [old]).unseal(damaged, binding)).rejects.toMatchObject({ name: "UserError" });
    }
  }
});

test("the old key can go once a value has been resealed, and not before", async () => {
  const sealed = await seal();
  const resealed = await new Envelopes(() => [fresh, old]).reseal(sealed, binding);
  const after = new Envelopes(() => [fresh]);
  expect((await after.unseal(resealed, binding)).reveal()).toBe("sk-planted-🦊");
  await expect(after.unseal(sealed, binding)).rejects.toThrow(`${old.id}, which is not among encryption.keys`);
});

test("a short key is refused", () => {
  expect(() => localKey(new Secret("hunter2"))).toThrow("at least 32 characters");
});

import { expect, test } from "@jest/globals";
import { z } from "zod";
import { systemClock } from "../base/clock.ts";
import { Secret } from "../base/secret.ts";
import { silentLog } from "../telemetry/log.ts";
import { checkTarget, openAccount } from "./accounts.ts";
import { providerAccountFields } from "./sections/accounts.ts";

function open(settings: object, secret = (reference: string) => new Secret(reference)) {
  const mistakes: string[] = [];
  const account = openAccount("p", z.strictObject(providerAccountFields).parse(settings) as never, {
    secret,
    resolvePath: (path) => path,
    mistake: (field, message) => void mistakes.push(`${field}: ${message}`),
    clock: systemClock,
    log: silentLog,
  });
  return { account: account as NonNullable<typeof account>, mistakes };
}

async function seal(account: ReturnType<typeof open>["account"], index = 0) {
  return account.seal({ method: "POST", path: "/X", headers: {}, body: [] }, account.endpoints[index] as never);
}

test.each([
  [{ vendor: "openai" }, "api.openai.com/v1/X"],
  [{ vendor: "openai", baseUrl: "https://proxy.example:8443/" }, "proxy.example:8443/X"],
  [{ vendor: "anthropic" }, "api.anthropic.com/X"],
  [{ vendor: "anthropic", baseUrl: "https://proxy.example/claude/v1/" }, "proxy.example/claude/X"],
  [{ vendor: "azure-openai", baseUrl: "https://r.openai.azure.com/openai/v1/" }, "r.openai.azure.com/X"],
  [{ vendor: "bedrock", region: "eu-west-1" }, "bedrock-runtime.eu-west-1.amazonaws.com/X"],
  [{ vendor: "gemini" }, "generativelanguage.googleapis.com/X"],
  [{ vendor: "vertex", project: "p", region: "global" }, "aiplatform.googleapis.com/X"],
  [{ vendor: "vertex", project: "p", region: "europe-west4" }, "europe-west4-aiplatform.googleapis.com/X"],
  [{ vendor: "vllm", baseUrl: "http://[::1]:8000" }, "[::1]:8000/v1/X"],
  [{ vendor: "ollama" }, "127.0.0.1:11434/v1/X"],
  [{ vendor: "groq", baseUrl: "https://api.groq.com" }, "api.groq.com/openai/v1/X"],
  [{ vendor: "mistral" }, "api.mistral.ai/v1/X"],
  [{ vendor: "deepseek" }, "api.deepseek.com/X"],
  [{ vendor: "xai" }, "api.x.ai/v1/X"],
  [{ vendor: "openrouter" }, "openrouter.ai/api/v1/X"],
])("%j is addressed as %s", async (settings, want) => {
  const { authority, path } = await seal(open({ apiKey: "k", ...settings }).account);
  expect(authority + path).toBe(want);
});

test.each([
  [{ vendor: "openai" }, "vendor: openai needs apiKey"],
  [{ vendor: "bedrock" }, "vendor: bedrock needs region"],
  [{ vendor: "vllm" }, "vendor: vllm has no address of its own"],
  [{ vendor: "ollama", project: "x" }, "project: ollama has no use for project"],
  [{ vendor: "ollama", baseUrl: "http://u:hunter2@h/v1" }, "baseUrl: A URL cannot hold a credential"],
  [{ vendor: "ollama", baseUrl: "http://h/v1?key=hunter2" }, "baseUrl: A base URL ends with its path"],
  [{ vendor: "ollama", baseUrl: "http://h/v1/chat/completions" }, "baseUrl: This is the URL of one operation"],
  [{ vendor: "ollama", endpoints: ["http://h/a", "http://h:80/b"] }, "endpoints: http://h is listed twice"],
  [{ vendor: "ollama", endpoints: ["http://h"], baseUrl: "http://g" }, "baseUrl: Give baseUrl or endpoints"],
  [{ vendor: "ollama", headers: { Host: "x" } }, "headers: The gateway sets Host itself"],
  [{ vendor: "ollama", baseUrl: "https://h", caFile: "/nowhere.pem" }, "caFile: Cannot read /nowhere.pem (ENOENT)"],
  [{ vendor: "vertex", project: "p", region: "r", credentials: "hunter2.json" }, "credentials: must be the JSON"],
  [{ vendor: "bedrock", region: "r", apiKey: "hunter2", profile: "x" }, "profile: apiKey would be used in place"],
])("%j is a mistake: %s", (settings, want) => {
  const { account, mistakes } = open(settings);
  expect(account).toBeUndefined();
  expect(mistakes).toEqual([expect.stringContaining(want)]);
  expect(mistakes.join()).not.toContain("hunter2");
});

test("each endpoint has its own cluster and path, and providers at one address share a cluster", async () => {
  const { account } = open({ vendor: "vllm", endpoints: ["http://a.b:8000", "http://a_b:8000/llm/v1"] });
  const [first, second] = [await seal(account, 0), await seal(account, 1)];
  expect([first.path, second.path]).toEqual(["/v1/X", "/llm/v1/X"]);
  expect(first.cluster).not.toBe(second.cluster);
  expect(open({ vendor: "ollama", baseUrl: "http://a.b:8000/x" }).account.endpoints[0]?.cluster).toBe(first.cluster);
});

test("a key that rotates is used at once, under a new credential id and the same issuer", async () => {
  let key = "first\n";
  const { account } = open({ vendor: "openai", apiKey: "file:k" }, () => new Secret(() => key));
  const before = account.credentialId();
  expect((await seal(account)).headers.authorization).toBe("Bearer first");
  key = "second";
  expect((await seal(account)).headers.authorization).toBe("Bearer second");
  expect(account.credentialId()).not.toBe(before);
  expect(account.issuer).toBe(open({ vendor: "openai", apiKey: "other" }).account.issuer);
  key = "a\r\nx-evil: 1";
  await expect(seal(account)).rejects.toThrow("line break");
});

test("a target cannot name a dialect that its vendor lacks", () => {
  const { account } = open({ vendor: "anthropic", apiKey: "k" });
  expect(checkTarget(account, { provider: "p", dialect: "messages" } as never)).toEqual([]);
  expect(checkTarget(account, { provider: "p", dialect: "chat" } as never)).toEqual([
    { path: ["dialect"], message: "anthropic does not speak chat. Use one of: messages." },
  ]);
});

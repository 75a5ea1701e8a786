import type { DialectName } from "../canonical/dialect-name.ts";

export interface Route {
  readonly dialect: DialectName;
  readonly operation: "generate" | "count-tokens";
  /** Present where the path says these, and not the body. */
  readonly model?: string;
  readonly stream?: boolean;
}

const FIXED = new Map<string, Route>([
  ["/chat/completions", { dialect: "chat", operation: "generate" }],
  ["/responses", { dialect: "responses", operation: "generate" }],
  ["/responses/compact", { dialect: "responses", operation: "generate" }],
  ["/responses/input_tokens", { dialect: "responses", operation: "count-tokens" }],
  ["/messages", { dialect: "messages", operation: "generate" }],
  ["/messages/count_tokens", { dialect: "messages", operation: "count-tokens" }],
]);

/** Base URLs come with a version, without one, or with one that the SDK then repeats. */
const PREFIX = /^(?:\/+(?:openai|v1(?:alpha|beta)?1?)(?=\/))*\/*(?=\/)/;
const AZURE = /^\/deployments\/([^/]+)(\/.+)$/;
const GEMINI =
  /^(?:\/projects\/[^/]+\/locations\/[^/]+)?(?:\/publishers\/[^/]+)?\/models\/(.+)(?::|%3A)(generateContent|streamGenerateContent|countTokens)$/;
const BEDROCK = /^\/model\/(.+)\/(converse|converse-stream|count-tokens)$/;

/** The route of a call that generates or counts tokens. `path` may have a query. */
export function findRoute(method: string, path: string): Route | undefined {
  if (method !== "POST") return undefined;
  const rest = barePath(path);
  return FIXED.get(rest) ?? azure(rest) ?? named("gemini", GEMINI.exec(rest)) ?? named("converse", BEDROCK.exec(rest));
}

/** Without the query, the version and a last slash. */
export function barePath(path: string): string {
  const query = path.indexOf("?");
  return (query < 0 ? path : path.slice(0, query)).replace(PREFIX, "").replace(/\/$/, "");
}

/** Azure's clients name the model in the path, ahead of the operation. */
export function splitDeployment(path: string): { readonly model?: string; readonly rest: string } {
  const [, deployment, rest = path] = AZURE.exec(path) ?? [];
  return { model: deployment && unescaped(deployment), rest };
}

function azure(path: string): Route | undefined {
  const { model, rest } = splitDeployment(path);
  const route = FIXED.get(rest);
  return route && { ...route, model };
}

function named(dialect: DialectName, match: RegExpExecArray | null): Route | undefined {
  if (!match) return undefined;
  const [, model = "", verb = ""] = match;
  const operation = verb.startsWith("count") ? "count-tokens" : "generate";
  return { dialect, operation, model: unescaped(model), stream: verb.includes("stream") };
}

export function unescaped(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

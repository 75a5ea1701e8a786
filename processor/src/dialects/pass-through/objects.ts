/** Paths of what providers keep between calls. They name no model, so their owner decides where they go. */
import type { DialectName } from "../../canonical/dialect-name.ts";
import type { HeaderMap, RequestHead } from "../../wire/http.ts";
import { dialectOf } from "../model-list.ts";
import { barePath } from "../routes.ts";

export interface ObjectRoute {
  readonly dialect: DialectName;
  /** `stored` is a response or a conversation. `files` covers uploads, batches, vector stores and cached content. */
  readonly operation: "stored" | "files";
  /** For OpenAI's dialects without the version, as their base URLs hold it. */
  readonly path: string;
  /** Empty, or with its `?`. Never holds the caller's key. */
  readonly query: string;
}

const STORED =
  /^((GET|DELETE) \/responses\/[\w-]+|GET \/responses\/[\w-]+\/input_items|POST \/responses\/[\w-]+\/cancel|POST \/conversations|(GET|POST|DELETE) \/conversations\/[\w-]+(\/items(\/[\w-]+)?)?)$/;
const OPENAI_FILES = /^\/(files|uploads|batches|vector_stores)(\/[\w-]+){0,4}$/;
const ANTHROPIC_FILES = /^\/(files|messages\/batches)(\/[\w-]+){0,2}$/;
const GEMINI_FILES =
  /^(\/upload|\/download)?\/v1(beta|alpha)?\/((files|batches|cachedContents)(\/[\w-]+)?(:\w+)?|models\/\w[\w.-]*:(batchGenerateContent|asyncBatchEmbedContent))$/;

export function findObjectRoute(head: RequestHead): ObjectRoute | undefined {
  const [fullPath = "", ...queryParts] = head.path.split("?");
  const path = barePath(fullPath);
  const parameters = new URLSearchParams(queryParts.join("?"));
  for (const name of ["key", "api-version"]) parameters.delete(name);
  const query = parameters.size > 0 ? `?${parameters.toString()}` : "";
  const dialect = path.startsWith("/messages/") ? "messages" : dialectOf(head);

  if (STORED.test(`${head.method} ${path}`)) return { dialect: "responses", operation: "stored", path, query };
  if (dialect === "messages" && ANTHROPIC_FILES.test(path))
    return { dialect, operation: "files", path: `/v1${path}`, query };
  if (dialect === "chat" && OPENAI_FILES.test(path)) return { dialect, operation: "files", path, query };
  return GEMINI_FILES.test(fullPath) ? { dialect: "gemini", operation: "files", path: fullPath, query } : undefined;
}

/** Whether the provider may charge for what this sets going. It does not say how much. */
export function startsUnmeteredWork({ operation, path }: ObjectRoute, method: string): boolean {
  return (
    operation === "files" &&
    method === "POST" &&
    /batch|vector_stores|cachedContents/i.test(path) &&
    !path.endsWith("cancel")
  );
}

const CARRIED = /^(content-type|content-disposition|accept|anthropic-(version|beta)|openai-beta|x-goog-upload-[\w-]+)$/;

/** The headers that go on, in either direction. */
export function carriedHeaders(headers: HeaderMap): HeaderMap {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => CARRIED.test(name)));
}

/** Anthropic's SDKs fetch a batch's results from this URL, with their key. As a path it leads back through us. */
export function withLocalResultsUrl(batch: Buffer): Buffer {
  return Buffer.from(batch.toString().replace(/("results_url":\s*")[^"]*?(?=\/v1\/messages\/batches\/)/g, "$1"));
}

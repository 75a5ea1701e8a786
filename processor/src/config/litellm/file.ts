/** Reads LiteLLM's config file, with the files that it includes. */
import { dirname, resolve } from "node:path";
import { LineCounter, parseDocument } from "yaml";
import { messageOf, UserError } from "../../base/errors.ts";
import { readTextFile } from "../../base/text-file.ts";
import { isMapping } from "./section.ts";

const MAX_FILE_BYTES = 32 * 1024 * 1024;
const MAX_ALIAS_USES = 100_000;
const MAX_FILES = 1000;

export function readLiteLlmFile(path: string): Record<string, unknown> {
  const config = withIncludes(path, new Set());
  if (["model_list", "general_settings", "litellm_settings"].some((key) => key in config)) return config;
  throw new UserError(`${path} is not a LiteLLM config: it has no model_list.`);
}

/** As in LiteLLM, an included list extends the one before it, and anything else replaces it. */
function withIncludes(path: string, seen: Set<string>): Record<string, unknown> {
  if (seen.has(resolve(path))) return {};
  if (seen.add(resolve(path)).size > MAX_FILES) throw new UserError(`More than ${MAX_FILES} files are included.`);
  const { include, ...config } = parse(path);
  for (const name of [include ?? []].flat()) {
    if (typeof name !== "string") throw new UserError(`${path}: include must be a list of files.`);
    for (const [key, value] of Object.entries(withIncludes(resolve(dirname(path), name), seen))) {
      const before = config[key];
      config[key] = Array.isArray(before) && Array.isArray(value) ? before.concat(value) : value;
    }
  }
  return config;
}

function parse(path: string): Record<string, unknown> {
  const lineCounter = new LineCounter();
  const text = readTextFile(path, MAX_FILE_BYTES).replace(/\r\n?/g, "\n");
  // LiteLLM lets the last of two equal keys win. Pretty errors quote the line, which may hold a secret.
  const options = { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  const document = parseDocument(text, options);
  const [error] = document.errors;
  if (error) {
    const { line, col } = lineCounter.linePos(error.pos[0]);
    throw new UserError(`${path}:${line}:${col}: ${error.message}`);
  }
  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: MAX_ALIAS_USES }) ?? {};
  } catch (cause) {
    throw new UserError(`${path}: ${messageOf(cause)}`);
  }
  if (!isMapping(value)) throw new UserError(`${path} is not a LiteLLM config: it is not a mapping.`);
  // The values of LiteLLM's Helm chart hold the config under this key.
  return isMapping(value.proxy_config) ? value.proxy_config : value;
}

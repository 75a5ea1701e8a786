/** Runs small models in this process. Their runtime is 475 MB, so it is the user's to install. */
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { cacheDir } from "./cache-dir.js";
import { messageOf, UserError } from "./errors.ts";

const RUNTIME = "@huggingface/transformers";

interface Runtime<Run> {
  pipeline(task: string, model: string, options: object): Promise<Run>;
}

/** `model` is a folder, or a name on Hugging Face. `Run` is the type of the runtime's pipeline for the task. */
export async function loadLocalModel<Run>(task: string, model: string, baseDir: string): Promise<Run> {
  const runtime = requireRuntime<Run>(baseDir);
  const folder = resolve(baseDir, model);
  const options = {
    dtype: "q8",
    cache_dir: join(cacheDir(), "models"),
    // Its own threads would spin on the cores that carry streams.
    session_options: { intraOpNumThreads: 1, interOpNumThreads: 1 },
  };
  try {
    return await runtime.pipeline(task, existsSync(folder) ? folder : model, options);
  } catch (error) {
    throw new UserError(`cannot load the model ${model}: ${messageOf(error)}`);
  }
}

function requireRuntime<Run>(baseDir: string): Runtime<Run> {
  const require = createRequire(import.meta.url);
  let path: string;
  try {
    path = require.resolve(RUNTIME, { paths: [baseDir, import.meta.dirname] });
  } catch {
    throw new UserError(`a local model needs its runtime: run "npm install ${RUNTIME}" in ${baseDir}`);
  }
  return require(path) as Runtime<Run>;
}

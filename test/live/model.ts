import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cached, progress } from "../../processor/src/base/cache-dir.js";
import { llamaToGguf } from "./gguf.ts";

const REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct";
const DOWNLOAD_LIMIT_MS = 15 * 60_000;

/** The path of the model in llama.cpp's format, converted from its publisher's weights and cached. */
export async function findModel(): Promise<string> {
  const folder = await cached("smollm2-135m-instruct-gguf", async (into) => {
    progress(`downloading ${REPOSITORY}, 270 MB (once)`);
    const json = async (name: string) => JSON.parse((await download(name)).toString());
    const gguf = llamaToGguf({
      config: await json("config.json"),
      tokenizer: await json("tokenizer.json"),
      chatTemplate: (await json("tokenizer_config.json")).chat_template,
      safetensors: await download("model.safetensors"),
    });
    await writeFile(join(into, "model.gguf"), gguf);
  });
  return join(folder, "model.gguf");
}

async function download(name: string): Promise<Buffer> {
  const url = `${process.env.HF_ENDPOINT ?? "https://huggingface.co"}/${REPOSITORY}/resolve/main/${name}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_LIMIT_MS) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

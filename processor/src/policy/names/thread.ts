/** The thread of a `NameFinder`. It answers each text in turn. */
import { parentPort, workerData } from "node:worker_threads";
import { loadLocalModel } from "../../base/local-model.ts";
import type { ThreadReply } from "./finder.ts";
import { namesIn, type Tagger } from "./tagging.ts";

const { model, baseDir } = workerData as { model: string; baseDir: string };
const tagger = await loadLocalModel<Tagger>("token-classification", model, baseDir);

parentPort?.on("message", (text: string) => {
  void namesIn(text, tagger)
    .then(
      (findings): ThreadReply => ({ findings }),
      // The runtime's own message may quote the text.
      (): ThreadReply => ({ error: "the model could not read a text" }),
    )
    .then((reply) => parentPort?.postMessage(reply));
});
parentPort?.postMessage("ready");

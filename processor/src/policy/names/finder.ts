/** Finds people's names with a local model. It runs on a thread of its own, as one pass takes tens of milliseconds. */
import { hash } from "node:crypto";
import { once } from "node:events";
import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import { BoundedMap } from "../../base/bounded-map.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import type { Finding } from "../detectors/detector.ts";
import type { Pace } from "../pace.ts";

export type ThreadReply = { readonly findings: Finding[] } | { readonly error: string };

/** About 250 tokens of prose. The overlap is longer than a name. */
const PIECE_LENGTH = 1000;
const OVERLAP = 100;
const MAX_WAITING = 1000;
/** A conversation sends its history again on every turn. */
const REMEMBERED_PIECES = 20_000;

export class NameFinder {
  readonly #thread: Worker;
  readonly #known = new BoundedMap<string, Finding[]>(REMEMBERED_PIECES);
  #queue: Promise<unknown> = Promise.resolve();
  #waiting = 0;
  #hasEnded = false;

  static async open(model: string, baseDir: string): Promise<NameFinder> {
    const script = new URL(`thread${extname(import.meta.filename)}`, import.meta.url);
    const thread = new Worker(script, { workerData: { model, baseDir } });
    await once(thread, "message").catch((error: unknown) => {
      throw new UserError(`policy.nameModel: ${messageOf(error)}`);
    });
    return new NameFinder(thread);
  }

  private constructor(thread: Worker) {
    this.#thread = thread;
    thread.on("error", () => (this.#hasEnded = true));
  }

  async find(text: string, pace: Pace): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (let at = 0; at === 0 || at + OVERLAP < text.length; at += PIECE_LENGTH - OVERLAP) {
      const piece = text.slice(at, at + PIECE_LENGTH);
      const key = hash("sha256", piece, "base64");
      const found = this.#known.get(key) ?? (await this.#enqueue(piece, pace.signal));
      this.#known.set(key, found);
      for (const { kind, start, end } of found) findings.push({ kind, start: start + at, end: end + at });
      if (pace.isDue) await pace.rest();
    }
    return findings;
  }

  async close(): Promise<void> {
    await this.#queue;
    this.#hasEnded = true;
    await this.#thread.terminate();
  }

  /** Calls take turns piece by piece, so a long text does not keep a short one waiting. */
  #enqueue(piece: string, signal: AbortSignal): Promise<Finding[]> {
    if (this.#waiting >= MAX_WAITING) throw new Error(`${MAX_WAITING} texts are waiting for the model`);
    this.#waiting++;
    const turn = this.#queue.then(() => this.#ask(piece, signal));
    this.#queue = turn.catch(() => {}).then(() => this.#waiting--);
    return turn;
  }

  async #ask(piece: string, signal: AbortSignal): Promise<Finding[]> {
    signal.throwIfAborted();
    if (this.#hasEnded) throw new Error("the model's thread has ended");
    this.#thread.postMessage(piece);
    const [reply] = (await once(this.#thread, "message")) as [ThreadReply];
    if ("error" in reply) throw new Error(reply.error);
    return reply.findings;
  }
}

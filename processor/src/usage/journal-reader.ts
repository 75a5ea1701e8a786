import { open, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Clock } from "../base/clock.ts";
import { HEARTBEAT_MS, type UsageBatch } from "./events.ts";
import { decodeFrames, journalsDir, listRuns, listSegments, unlessGone } from "./journal-files.ts";
import { ownerState } from "./journal-owner.ts";

/** A run that has written nothing for this long is taken for dead. */
export const SILENCE_MS = 6 * HEARTBEAT_MS;

export interface ReaderOptions {
  readonly dataDir: string;
  readonly clock: Clock;
  /** Resolves once the batch is safe elsewhere. It may be given the same entries again. */
  readonly deliver: (batch: UsageBatch) => Promise<void>;
  /** Delete what has been delivered. Only one reader of a folder may. */
  readonly trim: boolean;
}

interface Position {
  readonly segment: string;
  readonly offset: number;
}

/** Hands on what the workers of one data folder have written, living and dead. */
export class JournalReader {
  readonly #options: ReaderOptions;
  readonly #positions = new Map<string, Position>();
  readonly #ended = new Set<string>();
  #lastPass: Promise<unknown> = Promise.resolve();

  constructor(options: ReaderOptions) {
    this.#options = options;
  }

  /** For whoever saw the worker exit. It spares the reader from working that out. */
  markEnded(runId: string): void {
    this.#ended.add(runId);
  }

  /** Delivers everything that was written before the call. */
  drain(): Promise<void> {
    const pass = this.#lastPass.then(() => this.#drainRuns());
    this.#lastPass = pass.catch(() => {});
    return pass;
  }

  /** One run's trouble does not hold up the others. */
  async #drainRuns(): Promise<void> {
    const errors: unknown[] = [];
    for (const runId of await listRuns(this.#options.dataDir)) {
      await this.#drainRun(runId).catch((error: unknown) => errors.push(error));
    }
    if (errors.length > 0) throw errors[0];
  }

  async #drainRun(runId: string): Promise<void> {
    const { dataDir, deliver, trim } = this.#options;
    const runDir = join(journalsDir(dataDir), runId);
    // A segment is known to be complete only if its run had ended, or its successor existed, before it was read.
    const ended = this.#ended.has(runId) || (await this.#hasEnded(runDir));
    const segments = await listSegments(runDir);
    for (const segment of segments) {
      const position = this.#positions.get(runId);
      const offset = position?.segment === segment ? position.offset : 0;
      const { entries, consumed } = decodeFrames(await readFrom(join(runDir, segment), offset));
      if (entries.length > 0) await deliver({ runId, entries });
      this.#positions.set(runId, { segment, offset: offset + consumed });
      if (trim && segment !== segments.at(-1)) await rm(join(runDir, segment), { force: true });
    }
    if (!ended) return;
    await deliver({ runId, entries: [], ended });
    if (trim) await rm(runDir, { recursive: true, force: true });
    this.#positions.delete(runId);
    this.#ended.delete(runId);
  }

  async #hasEnded(runDir: string): Promise<boolean> {
    const owner = ownerState(runDir);
    if (owner !== "unknown") return owner === "dead";
    const newest = await unlessGone(stat(join(runDir, (await listSegments(runDir)).at(-1) ?? "")));
    return newest !== undefined && this.#options.clock.now() - newest.mtimeMs > SILENCE_MS;
  }
}

async function readFrom(path: string, offset: number): Promise<Buffer> {
  const file = await unlessGone(open(path));
  if (!file) return Buffer.alloc(0);
  try {
    const buffer = Buffer.allocUnsafe(Math.max((await file.stat()).size - offset, 0));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, offset);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

import { close, fdatasync, fstatSync, mkdirSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { segmentName } from "./journal-files.ts";
import { claimJournal } from "./journal-owner.ts";

/**
 * Appends to one run's segments. A write goes straight to the kernel, which outlives a killed process and is cheaper
 * than a trip through the thread pool. Only `sync`, which guards against a power cut, waits for the disk.
 */
export class SegmentWriter {
  readonly #runDir: string;
  readonly #segmentBytes: number;
  #index = 0;
  #fd: number | undefined;
  #size = 0;
  /** Syncs and closes take turns, so that neither uses a descriptor that the other has given up. */
  #diskWork: Promise<unknown> = Promise.resolve();

  constructor(runDir: string, segmentBytes: number) {
    this.#runDir = runDir;
    this.#segmentBytes = segmentBytes;
  }

  /** If it throws, the frame counts as not written. Readers pass over whatever part of it was. */
  append(frame: Buffer): void {
    if (this.#size >= this.#segmentBytes) void this.endSegment();
    this.#fd ??= this.#openSegment();
    const written = writeSync(this.#fd, frame);
    this.#size += written;
    if (written < frame.length) throw new Error("the disk is full");
  }

  /** Also starts afresh if the segment has been deleted from under us. */
  sync(): Promise<unknown> {
    const fd = this.#fd;
    if (fd === undefined) return this.#diskWork;
    return fstatSync(fd).nlink === 0 ? this.endSegment() : this.#queue(() => promisify(fdatasync)(fd));
  }

  endSegment(): Promise<unknown> {
    const fd = this.#fd;
    this.#fd = undefined;
    this.#size = 0;
    if (fd === undefined) return this.#diskWork;
    return this.#queue(() => promisify(fdatasync)(fd).finally(() => promisify(close)(fd)));
  }

  #openSegment(): number {
    if (mkdirSync(this.#runDir, { recursive: true, mode: 0o700 })) claimJournal(this.#runDir);
    return openSync(join(this.#runDir, segmentName(++this.#index)), "a", 0o600);
  }

  /** A disk that cannot sync will fail a write too, and that is where it is reported. */
  #queue(work: () => Promise<unknown>): Promise<unknown> {
    this.#diskWork = this.#diskWork.then(work).catch(() => {});
    return this.#diskWork;
  }
}

import type { Socket } from "node:net";

/** With fewer streams, chunks seldom come close enough together to share a read. */
const MIN_STREAMS = 32;
/** Node's timers make this between 1 and 2 ms. */
const PAUSE_MS = 1;

/** A socket pauses at the system call only if it was opened with this. HTTP/2 then reads past the buffer. */
export const PAUSABLE = { buffer: Buffer.alloc(1), callback: (): boolean => true };

/**
 * Waking up costs Node and Envoy more than a chunk does. So while many streams are open, each read of the relay
 * connection is followed by a short pause, and the chunks that gather in it share one read and one write.
 */
export class ReadPacer {
  streams = 0;
  readonly #socket: Socket;
  #pausing = false;

  constructor(socket: Socket) {
    this.#socket = socket;
  }

  chunkRead(): void {
    if (this.#pausing || this.streams < MIN_STREAMS) return;
    this.#pausing = true;
    // Not at once: what is already waiting is read first.
    setImmediate(this.#pause);
  }

  readonly #pause = (): void => {
    this.#socket.pause();
    setTimeout(this.#resume, PAUSE_MS);
  };

  readonly #resume = (): void => {
    this.#pausing = false;
    this.#socket.resume();
  };
}

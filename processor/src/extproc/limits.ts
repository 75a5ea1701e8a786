import type { ServerSettings } from "../config/sections/server.ts";

export type Limits = Pick<
  ServerSettings["server"],
  "maxRequestSize" | "maxAnswerSize" | "requestMemory" | "uploadTimeout"
>;

/** Bytes that the calls of one worker share. */
export class ByteBudget {
  #free: number;

  constructor(bytes: number) {
    this.#free = bytes;
  }

  take(bytes: number): boolean {
    if (bytes > this.#free) return false;
    this.#free -= bytes;
    return true;
  }

  giveBack(bytes: number): void {
    this.#free += bytes;
  }
}

import type { Clock } from "../base/clock.ts";

export interface TraceParent {
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
}

const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-.*)?$/;

/** Undefined if the header is absent or, by W3C Trace Context, not valid. Later versions may add fields. */
export function parseTraceparent(header: string | undefined): TraceParent | undefined {
  const [, version, traceId, spanId, flags = "", more] = (header && TRACEPARENT.exec(header)) || [];
  if (!traceId || !spanId || (version === "00" && more !== undefined)) return undefined;
  return { traceId, spanId, sampled: (Number.parseInt(flags, 16) & 1) === 1 };
}

/** Lets so many things happen in each second. */
export class Ration {
  readonly #clock: Pick<Clock, "monotonic">;
  #second = 0;
  #taken = 0;

  constructor(clock: Pick<Clock, "monotonic">) {
    this.#clock = clock;
  }

  take(perSecond: number): boolean {
    const second = Math.floor(this.#clock.monotonic() / 1000);
    if (second !== this.#second) [this.#second, this.#taken] = [second, 0];
    return ++this.#taken <= perSecond;
  }
}

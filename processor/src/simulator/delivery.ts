import type { Clock } from "../base/clock.ts";
import type { Frame, StreamFormat } from "./api.ts";
import type { Behaviour, Fault, Moment } from "./behaviour.ts";
import type { Connection } from "./connection.ts";

export interface Parcel {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly frames: readonly Frame[];
  readonly format: StreamFormat;
  /** Set for a body that is not a stream. */
  readonly length?: number;
  /** The least wait between pieces of output. */
  readonly paceMs?: number;
}

export type Outcome = "answered" | "broken" | "cancelled";

export interface Progress {
  headSent(): void;
  frameSent(frame: Frame): void;
}

const BEFORE_HEADERS = -1;
/** Bytes that arrive together with a cut may be dropped unread, which would move the cut to an earlier moment. */
const PAUSE_BEFORE_CUT_MS = 25;
const OVERLOADED = { status: 503, message: "The simulator is overloaded." };

/** Sends a reply as the behaviour says: late, slowly, or not to its end. */
export async function deliver(
  connection: Connection,
  parcel: Parcel,
  behaviour: Behaviour,
  clock: Clock,
  progress: Progress,
): Promise<Outcome> {
  const { frames } = parcel;
  const { gate, fault } = behaviour;
  const gateAt = gate && positionOf(gate.at, frames);
  const faultAt = fault && positionOf(fault.at, frames);
  const firstOutput = positionOf("before-output", frames);

  function waitAt(position: number): number | undefined {
    if (position === BEFORE_HEADERS) return behaviour.delayMs;
    if (position === firstOutput) return behaviour.firstOutputMs;
    return frames[position]?.role === "output" ? (behaviour.paceMs ?? parcel.paceMs) : undefined;
  }

  async function pause(ms: number): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = clock.after(ms, resolve);
    await connection.until(promise);
    timer.cancel();
  }

  function sendHead(): void {
    const headers = { "content-type": parcel.format.contentType, ...parcel.headers, ...behaviour.headers };
    const encoding = behaviour.gzip && { "content-encoding": "gzip" };
    const length = parcel.length !== undefined && !behaviour.gzip && !fault && { "content-length": `${parcel.length}` };
    connection.sendHead(parcel.status, { ...headers, ...encoding, ...length }, behaviour.gzip ?? false);
    progress.headSent();
  }

  async function breakOff({ kind, error = OVERLOADED }: Fault, position: number): Promise<Outcome> {
    if (kind === "stall") {
      await connection.closed;
      return "cancelled";
    }
    if (kind === "close" || kind === "reset") {
      if (position !== BEFORE_HEADERS) await pause(PAUSE_BEFORE_CUT_MS);
      connection.cut(kind);
      return "broken";
    }
    if (position === BEFORE_HEADERS) sendHead();
    if (kind === "garbage") await connection.write(parcel.format.garbage);
    if (kind === "error") await connection.write(parcel.format.failure(error, Math.max(position, 0)));
    connection.end();
    return "broken";
  }

  for (let position = BEFORE_HEADERS; position <= frames.length; position++) {
    if (gate && position === gateAt) await connection.until(gate.pass());
    const waitMs = waitAt(position);
    if (waitMs) await pause(waitMs);
    if (connection.gone) return "cancelled";
    if (fault && position === faultAt) return breakOff(fault, position);

    const frame = frames[position];
    if (position === BEFORE_HEADERS) sendHead();
    if (!frame) continue;
    const backedUp = connection.write(frame.data);
    progress.frameSent(frame);
    if (backedUp && position < frames.length - 1) await backedUp;
  }
  connection.end();
  return "answered";
}

/** The number of frames that go before a moment. */
function positionOf(moment: Moment, frames: readonly Frame[]): number {
  const found = frames.findIndex((frame) => frame.role === "finish");
  const finish = found < 0 ? frames.length : found;
  const output = frames.findIndex((frame) => frame.role === "output");
  switch (moment) {
    case "before-headers":
      return BEFORE_HEADERS;
    case "after-headers":
      return 0;
    case "before-output":
      return output < 0 ? finish : output;
    case "mid-output":
      return output < 0 ? finish : output + 1;
    case "before-finish":
      return finish;
    case "after-finish":
      return Math.min(finish + 1, frames.length);
    default:
      return Math.min(moment, frames.length);
  }
}

import type { Gate } from "./gate.ts";

/** The input classes are disjoint; `output` includes `reasoning`. */
export interface Tokens {
  readonly input: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly cacheWriteHour: number;
  readonly output: number;
  readonly reasoning: number;
}

/** A point in a reply, or the number of frames sent before it. An unstreamed body counts as two halves. */
export type Moment =
  "before-headers" | "after-headers" | "before-output" | "mid-output" | "before-finish" | "after-finish" | number;

export interface Fault {
  /** `close` (FIN) and `reset` (RST) break the HTTP message off; `end` finishes it properly, but early. */
  readonly kind: "stall" | "close" | "reset" | "end" | "garbage" | "error";
  readonly at: Moment;
  /** What an `error` says. The default is an overload. */
  readonly error?: Problem;
}

/** An error, which each API words in its own format. */
export interface Problem {
  readonly status: number;
  readonly message?: string;
  /** Replaces the API's usual name for this status. */
  readonly type?: string;
  readonly code?: string;
  readonly param?: string;
}

export interface ScriptedCall {
  readonly name: string;
  /** A string is sent as it is, so that it can hold big integers or broken JSON. */
  readonly arguments?: string | object;
  readonly id?: string;
}

export interface RawReply {
  readonly status?: number;
  readonly body: string | Buffer | object;
  /** Byte offsets at which the body is split into separate writes. */
  readonly cuts?: readonly number[];
}

/** What the simulator does with one request. The empty behaviour is a normal answer. */
export interface Behaviour {
  /** A string is streamed word by word, a list piece by piece. */
  readonly text?: string | readonly string[];
  readonly reasoning?: string | readonly string[];
  readonly toolCalls?: readonly ScriptedCall[];
  /** `end`, `tool`, `length` and `filter` become the API's own word; any other is sent as it is. */
  readonly stop?: string;
  readonly usage?: Partial<Tokens>;
  /** Bills the request, but reports no usage. */
  readonly omitUsage?: boolean;
  readonly omitDone?: boolean;

  readonly error?: Problem;
  readonly raw?: RawReply;
  readonly headers?: Readonly<Record<string, string>>;
  readonly gzip?: boolean;

  /** The waits before the headers, before the first output, and between pieces of output. */
  readonly delayMs?: number;
  readonly firstOutputMs?: number;
  readonly paceMs?: number;
  readonly gate?: Gate;
  readonly fault?: Fault;
}

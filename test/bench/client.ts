import { Agent, type IncomingMessage, request as post } from "node:http";
import { answerOf, writeOrder } from "./order.ts";
import type { Request } from "./requests.ts";

export interface Endpoint {
  port: number;
  headers: Record<string, string>;
}

export interface Job {
  request: Request;
  tokens: number;
  frameGapMs: number;
}

/** What has come back of one answer. */
interface Received {
  text: string;
  /** Frames with text in them. */
  chunks: number;
  finishReason?: string;
  outputTokens?: number;
  done?: boolean;
}

/** A call whose answer was right. */
export interface Timing {
  totalMs: number;
  chunks: number;
  /** Socket reads. Far fewer than chunks means that frames were batched, which makes each look cheaper. */
  reads: number;
}

export interface Call {
  /** Resolves at the first token, or at the end if there is none. */
  started: Promise<void>;
  /** Resolves to nothing if the answer was wrong, and the client counts why. */
  ended: Promise<Timing | undefined>;
  /** Disconnects in mid-answer. The call counts as right if the text so far is. */
  leave(): void;
}

const SILENCE_LIMIT_MS = 120_000;

let lastSerial = 0;

/** Makes Chat Completions calls to one endpoint, and checks every answer. */
export class Client {
  /** How often each thing went wrong. */
  readonly faults = new Map<string, number>();
  calls = 0;
  readonly #endpoint: Endpoint;
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 1024, timeout: SILENCE_LIMIT_MS });

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** `dueAt` is when the call should have left: an open loop's time counts from then, however late the client is. */
  call({ request, tokens, frameGapMs }: Job, dueAt = performance.now()): Call {
    this.calls++;
    const serial = ++lastSerial;
    const rest =
      writeOrder({ serial, tokens, frameGapMs, bytes: request.head.length, tools: request.tools }) + request.tail;
    const headers = {
      ...this.#endpoint.headers,
      "content-type": "application/json",
      "content-length": request.head.length + rest.length,
    };
    const { port } = this.#endpoint;
    const outgoing = post({
      host: "127.0.0.1",
      port,
      method: "POST",
      path: "/v1/chat/completions",
      headers,
      agent: this.#agent,
    });
    const started = Promise.withResolvers<void>();
    const ended = Promise.withResolvers<Timing | undefined>();
    const got: Received = { text: "", chunks: 0 };
    let reads = 0;
    let isOver = false;

    const end = (fault: string | undefined, at = performance.now()) => {
      if (isOver) return;
      isOver = true;
      if (fault) this.fault(fault);
      started.resolve();
      ended.resolve(fault ? undefined : { totalMs: at - dueAt, chunks: got.chunks, reads });
    };
    const read = (response: IncomingMessage) => {
      const isStream = request.stream && response.statusCode === 200;
      let unread = "";
      let socketBytes = 0;
      response.setEncoding("utf8").on("error", (error) => end(error.message));
      response.on("data", (data: string) => {
        unread += data;
        if (!isStream) return;
        if (socketBytes !== outgoing.socket?.bytesRead) reads++;
        socketBytes = outgoing.socket?.bytesRead ?? 0;
        const lines = unread.split("\n");
        unread = lines.pop() ?? "";
        for (const line of lines) {
          const fault = line.startsWith("data:") && take(got, line.slice(5).trim());
          if (fault) end(fault);
        }
        if (got.chunks > 0) started.resolve();
      });
      response.on("end", () => {
        const at = performance.now();
        if (response.statusCode !== 200) return end(`status ${response.statusCode}: ${unread.slice(0, 200)}`);
        const fault = isStream ? (got.done ? undefined : "the stream has no [DONE]") : take(got, unread);
        end(fault ?? faultIn(got, serial, tokens), at);
      });
    };

    outgoing.on("response", read).on("error", (error) => end(error.message));
    outgoing.on("timeout", () => outgoing.destroy(new Error(`silent for ${SILENCE_LIMIT_MS} ms`)));
    outgoing.write(request.head);
    outgoing.end(rest);
    return {
      started: started.promise,
      ended: ended.promise,
      leave() {
        end(got.chunks > 0 && answerOf(serial, tokens).startsWith(got.text) ? undefined : "the text is wrong");
        outgoing.destroy();
      },
    };
  }

  fault(what: string): void {
    this.faults.set(what, (this.faults.get(what) ?? 0) + 1);
  }

  close(): void {
    this.#agent.destroy();
  }
}

/** Adds a frame, or a whole answer, to what has come. Returns what is wrong with it. */
function take(got: Received, payload: string): string | undefined {
  got.done = payload === "[DONE]";
  if (got.done) return undefined;
  try {
    const { choices, usage, error } = JSON.parse(payload);
    if (error) return `an error in the answer: ${JSON.stringify(error).slice(0, 200)}`;
    const { delta, message, finish_reason } = choices?.[0] ?? {};
    const text = (delta ?? message)?.content ?? "";
    got.text += text;
    got.chunks += text ? 1 : 0;
    got.finishReason = finish_reason ?? got.finishReason;
    got.outputTokens = usage?.completion_tokens ?? got.outputTokens;
    return undefined;
  } catch {
    return "the answer is not JSON";
  }
}

function faultIn(got: Received, serial: number, tokens: number): string | undefined {
  if (got.text !== answerOf(serial, tokens)) return "the text is wrong";
  if (got.finishReason !== "stop") return `finish_reason is ${got.finishReason}`;
  if (got.outputTokens !== tokens) return "completion_tokens is wrong";
  return undefined;
}

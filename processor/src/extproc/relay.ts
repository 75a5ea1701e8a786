import http2 from "node:http2";
import { connect } from "node:net";
import { codeOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { type Failure, failure } from "../canonical/failure.ts";
import type { Carrier, ReplyListener } from "../pipeline/exchange.ts";
import { silentLog } from "../telemetry/log.ts";
import type { ProviderRequest, ReplyHead } from "../wire/http.ts";
import { requestHeaders } from "./headers.ts";
import type { Limits } from "./limits.ts";
import { ProviderReply, type ReplyRules } from "./provider-reply.ts";

interface Connection {
  readonly session: http2.ClientHttp2Session;
  open: number;
  sent: number;
}

/** A connection lands on one of Envoy's threads, so a large load is spread over several. */
const OPEN_PER_CONNECTION = 1000;
/** HTTP/2 runs out of stream ids after 2^30 requests: in eight days, at full load. */
const SENT_PER_CONNECTION = 10_000_000;

/**
 * Sends requests through Envoy's provider listener. It needs no exchange, so the gateway's own calls use it too.
 *
 * The hop is HTTP/2. Against a minimal HTTP/1.1 client, that costs the gateway a sixth less CPU for each chunk and
 * a little less memory for each stream, for about a fifth more for each call.
 */
export class Relay implements Carrier {
  readonly #socketPath: string;
  readonly #rules: ReplyRules;
  readonly #connections = new Set<Connection>();

  constructor(providerSocket: string, limits: Pick<Limits, "maxAnswerSize">, log: Log = silentLog) {
    this.#socketPath = providerSocket;
    this.#rules = { limits, log };
  }

  send(request: ProviderRequest, listener: ReplyListener): () => void {
    const connection = this.#connection();
    const pieces = request.body.filter((piece) => piece.length > 0);
    const last = pieces.pop();
    const headers: Record<string, string> = {};
    for (const [name, value] of requestHeaders(request)) headers[name] = asLatin1(value);

    const stream = connection.session.request(headers, { endStream: last === undefined });
    stream.cork();
    for (const piece of pieces) stream.write(piece);
    if (last !== undefined) stream.end(last);
    return this.#listen(connection, stream, listener);
  }

  /** Fails the requests that are still open. */
  close(): void {
    for (const { session } of this.#connections) session.destroy();
  }

  /** Apart from `send`, so that these closures do not keep the request's body alive. */
  #listen(connection: Connection, stream: http2.ClientHttp2Stream, listener: ReplyListener): () => void {
    const reply = new ProviderReply(listener, this.#rules, () => stream.close(http2.constants.NGHTTP2_CANCEL));
    let reached: "nothing" | "head" | "end" = "nothing";
    let cause: string | undefined;
    connection.open++;
    connection.sent++;

    stream.on("response", (headers) => {
      reached = "head";
      reply.head(headOf(headers));
    });
    stream.on("data", (chunk: Buffer) => reply.data(chunk));
    stream.on("end", () => {
      // Node ends the readable side of a stream that was reset or lost its connection, too.
      if (reached !== "head" || stream.rstCode || stream.destroyed) return;
      reached = "end";
      reply.end();
    });
    stream.on("error", (error: Error) => {
      cause = codeOf(error.cause ?? error);
    });
    stream.on("close", () => {
      if (reached !== "end") reply.fail(reached === "head" ? CUT : unreachable(cause));
      if (--connection.open === 0 && connection.sent >= SENT_PER_CONNECTION) connection.session.close();
    });
    return () => reply.cancel();
  }

  #connection(): Connection {
    for (const connection of this.#connections) {
      const { session, open, sent } = connection;
      if (open < OPEN_PER_CONNECTION && sent < SENT_PER_CONNECTION && !session.closed && !session.destroyed) {
        return connection;
      }
    }
    const session = http2.connect("http://envoy", {
      createConnection: () => connect(this.#socketPath),
      // The default of 10 MB refuses new streams while a large body waits to leave. `requestMemory` bounds those.
      maxSessionMemory: Number.MAX_SAFE_INTEGER,
      maxHeaderListPairs: 256,
      peerMaxConcurrentStreams: OPEN_PER_CONNECTION,
      settings: { enablePush: false, initialWindowSize: 2 ** 20 },
    });
    const connection = { session, open: 0, sent: 0 };
    session.on("connect", () => session.destroyed || session.setLocalWindowSize(2 ** 28));
    // Each of its streams reports the error.
    session.on("error", () => {});
    session.on("close", () => this.#connections.delete(connection));
    this.#connections.add(connection);
    return connection;
  }
}

const CUT = failure("cut", "The provider's connection broke off before the answer had ended.");

function unreachable(cause = "closed"): Failure {
  return failure("connection", `The request did not get through Envoy (${cause}).`, { code: "relay_failure" });
}

/** Node writes one byte for each character of a header. */
function asLatin1(value: string): string {
  return Buffer.byteLength(value) === value.length ? value : Buffer.from(value).toString("latin1");
}

function headOf(fields: http2.IncomingHttpHeaders & http2.IncomingHttpStatusHeader): ReplyHead {
  const headers: Record<string, string | undefined> = {};
  for (const name in fields) {
    const value = fields[name];
    if (name !== ":status") headers[name] = Array.isArray(value) ? value.join(", ") : value;
  }
  return { status: fields[":status"] ?? 0, headers };
}

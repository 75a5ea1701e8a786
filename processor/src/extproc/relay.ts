import http2 from "node:http2";
import { connect } from "node:net";
import { failure } from "../canonical/failure.ts";
import type { Carrier, ReplyListener } from "../pipeline/exchange.ts";
import type { ProviderRequest } from "../wire/http.ts";
import { requestHeaders } from "./headers.ts";
import type { Limits } from "./limits.ts";
import { ProviderReply } from "./provider-reply.ts";

/** Sends requests through Envoy's provider listener. It needs no exchange, so the gateway's own calls use it too. */
export class Relay implements Carrier {
  readonly #socketPath: string;
  readonly #maxAnswerSize: number;
  #session: http2.ClientHttp2Session | undefined;

  constructor(providerSocket: string, { maxAnswerSize }: Pick<Limits, "maxAnswerSize">) {
    this.#socketPath = providerSocket;
    this.#maxAnswerSize = maxAnswerSize;
  }

  send(request: ProviderRequest, listener: ReplyListener): () => void {
    const stream = this.#connection().request(Object.fromEntries(requestHeaders(request)), { endStream: false });
    for (const piece of request.body) stream.write(piece);
    stream.end();
    return this.#listen(stream, listener);
  }

  close(): void {
    this.#session?.destroy();
  }

  #listen(stream: http2.ClientHttp2Stream, listener: ReplyListener): () => void {
    const reply = new ProviderReply(listener, this.#maxAnswerSize, () => stream.close(http2.constants.NGHTTP2_CANCEL));
    let ended = false;
    stream.on("response", (headers) => reply.head({ status: Number(headers[":status"]), headers: headers as never }));
    stream.on("data", (chunk: Buffer) => reply.data(chunk));
    stream.on("end", () => {
      ended = !stream.rstCode;
      if (ended) reply.end();
    });
    stream.on("error", () => {});
    stream.on("close", () => ended || reply.fail(failure("cut", "The provider's connection broke.")));
    return () => reply.cancel();
  }

  #connection(): http2.ClientHttp2Session {
    if (this.#session === undefined || this.#session.closed || this.#session.destroyed) {
      const session = http2.connect("http://envoy", {
        createConnection: () => connect(this.#socketPath),
        maxSessionMemory: 4096,
        peerMaxConcurrentStreams: 1e6,
        settings: { initialWindowSize: 2 ** 20 },
      });
      session.on("error", () => {}).on("connect", () => session.setLocalWindowSize(2 ** 28));
      this.#session = session;
    }
    return this.#session;
  }
}

import type { ReplyListener } from "../pipeline/exchange.ts";
import type { ProviderRequest, ReplyHead } from "../wire/http.ts";
import type { AnswerWriter, EnvoyStream } from "./answer.ts";
import { wholeAnswer } from "./call-messages.ts";
import { replyHeaders, requestHeaders } from "./headers.ts";
import type { Incoming, Side } from "./incoming.ts";
import { inlineChunk, inlineHead, inlineTrailers } from "./messages.ts";

/** How Envoy ended a request or a reply. We must end ours the same way. Trailers are given by their names. */
export type Ending = "headers" | "body" | readonly string[];

const NOTHING = Buffer.alloc(0);

/**
 * One attempt through Envoy's own router. The client's request is rewritten into the provider's, and the provider's
 * reply into the client's answer.
 */
export class InlineTrip implements AnswerWriter {
  readonly #stream: EnvoyStream;
  readonly #reply: ReplyListener;
  /** The names of the provider's headers, once they have come. */
  #replyHeaders: readonly string[] | undefined;
  #replyHasBody = false;
  #replyEnding: Ending | undefined;
  /** Envoy takes our answer only in place of a body that has begun. Until then it waits here. */
  #held: { readonly head: ReplyHead; readonly chunks: Buffer[] } | undefined;

  constructor(stream: EnvoyStream, reply: ReplyListener) {
    this.#stream = stream;
    this.#reply = reply;
  }

  send(request: ProviderRequest, clientHeaders: readonly string[], ending: Ending): void {
    // Without this one Envoy finds no route. The route then removes it.
    const removed = clientHeaders.filter((name) => name !== "x-forwarded-proto");
    this.#stream.send(inlineHead("request", requestHeaders(request), removed));
    if (ending === "headers") return;
    for (const piece of request.body.slice(0, -1)) this.#stream.send(inlineChunk.request(piece, false));
    this.#sendLast("request", request.body.at(-1) ?? NOTHING, ending);
  }

  /** Takes Envoy's messages about the provider's reply. */
  receive(message: Incoming): void {
    if (this.#replyEnding !== undefined) return;
    switch (message.type) {
      case "headers":
        if (this.#replyHeaders !== undefined) return;
        this.#replyHeaders = Object.keys(message.headers);
        if (message.last) this.#replyEnding = "headers";
        this.#reply.head({ status: Number(message.pseudo[":status"]), headers: message.headers });
        break;
      case "body":
        if (message.last) this.#replyEnding = "body";
        this.#replyHasBody = true;
        this.#releaseHeld();
        this.#reply.data(message.chunk);
        break;
      case "trailers":
        this.#replyEnding = message.names;
        break;
      case "unknown":
        return;
    }
    if (this.#replyEnding !== undefined) this.#reply.end();
  }

  begin(head: ReplyHead): void {
    this.#held = { head, chunks: [] };
    if (this.#replyHasBody) this.#releaseHeld();
  }

  write(chunk: Buffer, last: boolean): void {
    if (this.#held !== undefined) {
      this.#held.chunks.push(chunk);
      if (!last) return;
      this.#stream.send(wholeAnswer({ ...this.#held.head, body: Buffer.concat(this.#held.chunks) }));
      this.#held = undefined;
    } else if (last) {
      this.#sendLast("response", chunk, this.#replyEnding ?? "body");
    } else {
      this.#stream.send(inlineChunk.response(chunk, false));
    }
  }

  #releaseHeld(): void {
    if (this.#held === undefined) return;
    const { head, chunks } = this.#held;
    this.#held = undefined;
    this.#stream.send(inlineHead("response", replyHeaders(head), this.#replyHeaders ?? []));
    for (const chunk of chunks) this.write(chunk, false);
  }

  #sendLast(side: Side, chunk: Buffer, ending: Ending): void {
    this.#stream.send(inlineChunk[side](chunk, typeof ending === "string"));
    if (typeof ending !== "string") this.#stream.send(inlineTrailers(side, ending));
  }
}

import type { Transform } from "node:stream";
import { type Failure, failure } from "../canonical/failure.ts";
import type { ReplyListener } from "../pipeline/exchange.ts";
import type { ReplyHead } from "../wire/http.ts";
import { type Decompressor, decompressorFor } from "./compression.ts";
import { envoyFailure } from "./envoy-errors.ts";

/**
 * Stands between a carrier and its listener, and keeps `ReplyListener`'s promises for both carriers: it sorts out
 * Envoy's own errors, decompresses, caps the size, and says nothing after an end, a failure or a cancel.
 */
export class ProviderReply implements ReplyListener {
  readonly #maxBytes: number;
  readonly #hangUp: () => void;
  #listener: ReplyListener | undefined;
  #bytes = 0;
  #decompressor: Decompressor | undefined;
  #decompressing: Transform | undefined;

  /** `hangUp` tells the carrier that the rest of the reply is not wanted. */
  constructor(listener: ReplyListener, maxBytes: number, hangUp: () => void) {
    this.#listener = listener;
    this.#maxBytes = maxBytes;
    this.#hangUp = hangUp;
  }

  head(head: ReplyHead): void {
    const envoys = envoyFailure(head);
    if (envoys !== undefined) return this.#giveUp(envoys);

    const decompressor = decompressorFor(head.headers["content-encoding"]);
    if (decompressor === "none") return this.#listener?.head(head);
    if (decompressor === "unknown") {
      return this.#giveUp(failure("malformed", "The provider's reply has an unknown content-encoding."));
    }
    this.#decompressor = decompressor;
    const { "content-encoding": _encoding, "content-length": _length, ...headers } = head.headers;
    this.#listener?.head({ status: head.status, headers });
  }

  data(chunk: Buffer): void {
    if (this.#listener === undefined || chunk.length === 0) return;
    if (this.#decompressor === undefined) return this.#deliver(chunk);
    this.#decompressing ??= this.#decompressor(chunk)
      .on("data", (plain: Buffer) => this.#deliver(plain))
      .on("end", () => this.#close()?.end())
      .on("error", ({ message }) => {
        this.#giveUp(failure("malformed", `The provider's reply could not be decompressed: ${message}.`));
      });
    this.#decompressing.write(chunk);
    if (this.#decompressing.writableLength > this.#maxBytes) this.#giveUp(this.#tooLarge());
  }

  end(): void {
    if (this.#decompressing === undefined) this.#close()?.end();
    else this.#decompressing.end();
  }

  fail(failure: Failure): void {
    // What arrived before the break may hold the provider's own account of it.
    if (this.#decompressing === undefined) this.#close()?.fail(failure);
    else this.#decompressing.write(Buffer.alloc(0), () => this.#close()?.fail(failure));
  }

  cancel(): void {
    if (this.#close() !== undefined) this.#hangUp();
  }

  #deliver(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.#bytes > this.#maxBytes) this.#giveUp(this.#tooLarge());
    else this.#listener?.data(chunk);
  }

  #giveUp(failure: Failure): void {
    const listener = this.#listener;
    this.cancel();
    listener?.fail(failure);
  }

  #close(): ReplyListener | undefined {
    const listener = this.#listener;
    this.#decompressing?.destroy();
    this.#listener = this.#decompressing = undefined;
    return listener;
  }

  #tooLarge(): Failure {
    const message = `The provider's reply is over the limit of ${this.#maxBytes} bytes (server.maxAnswerSize).`;
    return failure("provider-error", message, { code: "answer_too_large", final: true });
  }
}

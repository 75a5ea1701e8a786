import type { Transform } from "node:stream";
import type { Log } from "../base/log.ts";
import { type Failure, failure } from "../canonical/failure.ts";
import type { ReplyListener } from "../pipeline/exchange.ts";
import type { ReplyHead } from "../wire/http.ts";
import { type Decompressor, decompressorFor } from "./compression.ts";
import { envoyFailure } from "./envoy-errors.ts";
import type { Limits } from "./limits.ts";

export interface ReplyRules {
  readonly limits: Pick<Limits, "maxAnswerSize">;
  readonly log: Log;
}

/**
 * Stands between a carrier and its listener, and keeps `ReplyListener`'s promises for both carriers: it sorts out
 * Envoy's own errors, decompresses, caps the size, and says nothing after an end, a failure or a cancel.
 */
export class ProviderReply implements ReplyListener {
  readonly #maxBytes: number;
  readonly #log: Log;
  readonly #hangUp: () => void;
  #listener: ReplyListener | undefined;
  #bytes = 0;
  #decompressor: Decompressor | undefined;
  #decompressing: Transform | undefined;

  /** `hangUp` tells the carrier that the rest of the reply is not wanted. */
  constructor(listener: ReplyListener, { limits, log }: ReplyRules, hangUp: () => void) {
    this.#listener = listener;
    this.#maxBytes = limits.maxAnswerSize;
    this.#log = log;
    this.#hangUp = hangUp;
  }

  head(head: ReplyHead): void {
    const envoys = envoyFailure(head);
    if (envoys !== undefined) return this.#giveUp(envoys);

    const decompressor = decompressorFor(head.headers["content-encoding"]);
    if (decompressor === "none") return this.#tell((listener) => listener.head(head));
    if (decompressor === "unknown") {
      return this.#giveUp(failure("malformed", "The provider's reply has an unknown content-encoding."));
    }
    this.#decompressor = decompressor;
    const { "content-encoding": _encoding, "content-length": _length, ...headers } = head.headers;
    this.#tell((listener) => listener.head({ status: head.status, headers }));
  }

  data(chunk: Buffer): void {
    if (this.#listener === undefined || chunk.length === 0) return;
    if (this.#decompressor === undefined) return this.#deliver(chunk);
    this.#decompressing ??= this.#decompressor(chunk)
      .on("data", (plain: Buffer) => this.#deliver(plain))
      .on("end", () => this.#conclude())
      .on("error", ({ message }) => {
        this.#giveUp(failure("malformed", `The provider's reply could not be decompressed: ${message}.`));
      });
    this.#decompressing.write(chunk);
    if (this.#decompressing.writableLength > this.#maxBytes) this.#giveUp(this.#tooLarge());
  }

  end(): void {
    if (this.#decompressing === undefined) this.#conclude();
    else this.#decompressing.end();
  }

  fail(failure: Failure): void {
    // What arrived before the break may hold the provider's own account of it.
    if (this.#decompressing === undefined) this.#conclude(failure);
    else this.#decompressing.write(Buffer.alloc(0), () => this.#conclude(failure));
  }

  cancel(): void {
    if (this.#close() !== undefined) this.#hangUp();
  }

  #deliver(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.#bytes > this.#maxBytes) this.#giveUp(this.#tooLarge());
    else this.#tell((listener) => listener.data(chunk));
  }

  #giveUp(failure: Failure): void {
    if (this.#listener !== undefined) this.#hangUp();
    this.#conclude(failure);
  }

  #conclude(failure?: Failure): void {
    this.#tell((listener) => {
      this.#close();
      if (failure === undefined) listener.end();
      else listener.fail(failure);
    });
  }

  /** Thrown from a socket's event, a listener's error would end the worker and every stream in it. */
  #tell(news: (listener: ReplyListener) => void): void {
    try {
      if (this.#listener !== undefined) news(this.#listener);
    } catch (error) {
      this.#log.error({ err: error }, "A provider's reply could not be handled.");
      this.#giveUp(failure("internal", "The gateway failed to read the provider's reply. Its log has the cause."));
    }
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

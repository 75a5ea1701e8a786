import type { ServerResponse } from "node:http";
import { constants, Http2ServerResponse } from "node:http2";
import type { Writable } from "node:stream";
import { TLSSocket } from "node:tls";
import { createGzip, constants as zlib } from "node:zlib";

export type ServerReply = ServerResponse | Http2ServerResponse;

/** The way back to one caller, over either version of HTTP. Every wait on it ends when the caller leaves. */
export class Connection {
  readonly #response: ServerReply;
  readonly #closed = Promise.withResolvers<void>();
  #sink: Writable;
  #gone = false;

  constructor(response: ServerReply) {
    this.#response = response;
    this.#sink = response;
    this.#sink.once("close", () => {
      this.#gone = true;
      this.#closed.resolve();
    });
  }

  get gone(): boolean {
    return this.#gone;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  sendHead(status: number, headers: Record<string, string>, gzip: boolean): void {
    const response = this.#response;
    if (response instanceof Http2ServerResponse) response.writeHead(status, headers);
    else response.writeHead(status, headers).flushHeaders();
    if (!gzip) return;
    const compressor = createGzip({ flush: zlib.Z_SYNC_FLUSH });
    compressor.pipe(this.#sink);
    void this.closed.then(() => compressor.destroy());
    this.#sink = compressor;
  }

  /** Returns a promise only if the caller reads too slowly. */
  write(data: string | Buffer): Promise<void> | undefined {
    if (this.#sink.write(data)) return undefined;
    return this.until(new Promise((drained) => this.#sink.once("drain", drained)));
  }

  until(event: Promise<void>): Promise<void> {
    return Promise.race([event, this.closed]);
  }

  end(): void {
    this.#sink.end();
  }

  cut(kind: "close" | "reset"): void {
    const response = this.#response;
    if (response instanceof Http2ServerResponse) {
      if (kind === "reset") response.stream.destroy(new Error("scripted reset"));
      else response.stream.session?.destroy(undefined, constants.NGHTTP2_NO_ERROR);
    } else if (kind === "reset" && !(response.socket instanceof TLSSocket)) response.socket?.resetAndDestroy();
    else response.socket?.destroySoon();
  }
}

import { STATUS_CODES } from "node:http";
import type { Frame, Reply, StreamFormat, Vendor } from "./api.ts";
import type { Problem, RawReply } from "./behaviour.ts";
import type { Parcel } from "./delivery.ts";

/** Without a wait, the pieces of a raw body would share one packet. */
const RAW_PACE_MS = 1;

/** Packs each kind of reply to one request. */
export class Packer {
  readonly #vendor: Vendor;
  readonly #requestId: string;

  constructor(vendor: Vendor, requestId: string) {
    this.#vendor = vendor;
    this.#requestId = requestId;
  }

  reply(reply: Reply): Parcel {
    if ("body" in reply) return this.#whole(200, reply.body, reply.headers);
    return { ...this.#head(200, reply.headers), frames: reply.frames, format: reply.format };
  }

  error(problem: Problem): Parcel {
    return this.#whole(problem.status, this.#errorText(problem), this.#vendor.errorHeaders?.(problem));
  }

  /** The content type is that of the reply which these bytes replace. */
  raw({ status = 200, body, cuts = [] }: RawReply, replaced: Reply): Parcel {
    const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
    const starts = [...new Set([0, ...cuts])].filter((cut) => cut < bytes.length).sort((a, b) => a - b);
    const frames = starts.map((start, at): Frame => ({ role: "output", data: bytes.subarray(start, starts[at + 1]) }));
    const format = status === 200 && "format" in replaced ? replaced.format : this.#json();
    return { ...this.#head(status), frames, format, paceMs: RAW_PACE_MS };
  }

  #whole(status: number, body: string | Buffer, headers?: Parcel["headers"]): Parcel {
    const bytes = Buffer.from(body);
    const middle = bytes.length >> 1;
    const frames: Frame[] = [
      { role: "output", data: bytes.subarray(0, middle) },
      { role: "finish", data: bytes.subarray(middle) },
    ];
    return { ...this.#head(status, headers), frames, format: this.#json(), length: bytes.length };
  }

  #head(status: number, headers?: Parcel["headers"]): Pick<Parcel, "status" | "headers"> {
    return { status, headers: { [this.#vendor.requestIdHeader]: this.#requestId, ...headers } };
  }

  #json(): StreamFormat {
    return { contentType: "application/json", garbage: "<garbled>", failure: (problem) => this.#errorText(problem) };
  }

  #errorText(problem: Problem): string {
    const message = problem.message ?? `Simulated error: ${STATUS_CODES[problem.status] ?? problem.status}`;
    return JSON.stringify(this.#vendor.errorBody({ ...problem, message }, this.#requestId));
  }
}

/** What is remembered under an `Idempotency-Key`: that it was answered and, where that may be kept, the answer. */
import type { DataClass, Scopes } from "../canonical/caller.ts";
import { type Failure, failure } from "../canonical/failure.ts";
import type { Settings } from "../config/schema.ts";
import type { HeaderMap, WholeReply } from "../wire/http.ts";
import { digestOf } from "./digest.ts";
import type { Lease, Shelf } from "./shelf.ts";
import type { Slot } from "./slot.ts";
import type { Owner } from "./store.ts";
import { lifetimeMs, ownerOf } from "./terms.ts";

const HEADER = { param: "Idempotency-Key" };
const MAX_KEY_LENGTH = 255;

const BAD_KEY = failure(
  "invalid-request",
  `Idempotency-Key must be at most ${MAX_KEY_LENGTH} characters long.`,
  HEADER,
);
const OTHER_REQUEST = failure(
  "invalid-request",
  "This Idempotency-Key was used for a different request. Give each request a key of its own.",
  { ...HEADER, status: 422, code: "idempotency_key_reused", final: true },
);
const RUNNING = failure("conflict", "A call with this Idempotency-Key is still running. Try again when it has ended.", {
  ...HEADER,
  code: "idempotency_key_in_use",
  retryAfterMs: 1000,
});
const UNCHECKED = failure("overloaded", "The gateway cannot check Idempotency-Key just now.", {
  ...HEADER,
  code: "idempotency_unavailable",
  retryAfterMs: 5000,
});

export interface KeyedCall {
  readonly key: string;
  readonly callId: string;
  readonly askedAtMs: number;
  readonly scopes: Scopes;
  /** The digest of the request. */
  readonly fingerprint: string;
}

export interface Repeat {
  readonly firstCallId: string;
  readonly reply: WholeReply;
}

interface Kept {
  readonly status: number;
  readonly headers: HeaderMap;
  readonly base64: string;
}

/** One call's use of its key. */
export class IdempotencyKey {
  readonly #shelf: Shelf;
  readonly #settings: Settings;
  readonly #call: KeyedCall;
  readonly #owner: Owner;
  readonly #key: string;
  /** It comes from the request too, so that a key which is easy to guess does not open the answer. */
  readonly #seal: Slot;
  #lease: Lease | undefined;

  constructor(shelf: Shelf, settings: Settings, call: KeyedCall) {
    this.#shelf = shelf;
    this.#settings = settings;
    this.#call = call;
    this.#owner = ownerOf(call.scopes);
    const name = JSON.stringify([this.#owner.app, this.#owner.tenant, call.key]);
    this.#key = shelf.slot(name).key;
    this.#seal = shelf.slot(digestOf(name, call.fingerprint));
  }

  /** Undefined if the call is to run. */
  async claim(): Promise<Repeat | Failure | undefined> {
    if (this.#call.key.length > MAX_KEY_LENGTH) return BAD_KEY;
    const claim = await this.#shelf.claim(this.#key, this.#holder);
    if (!claim || ("holder" in claim && claim.holder === this.#holder)) {
      this.#lease = this.#shelf.lease(this.#key, this.#holder);
      return claim || this.#settings.idempotency.whileRedisIsDown === "proceed" ? undefined : UNCHECKED;
    }
    const [request, firstCallId = ""] = ("holder" in claim ? claim.holder : claim.value).split(" ");
    if (request !== this.#seal.key) return OTHER_REQUEST;
    return "holder" in claim ? RUNNING : this.#repeat(firstCallId);
  }

  /** Remembers a success. `reply` is absent if it was too large. */
  keep(reply: WholeReply | undefined, dataClass: DataClass): void {
    if (!this.#lease) return;
    const { idempotency, cache } = this.#settings;
    const terms = { owner: this.#owner, ttlMs: idempotency.ttl, maxBytes: idempotency.size };
    const ttlMs = lifetimeMs(dataClass, idempotency.ttl, cache);
    if (reply && ttlMs > 0) {
      const kept: Kept = { status: reply.status, headers: reply.headers, base64: reply.body.toString("base64") };
      const answer = { key: this.#answerKey, value: this.#seal.seal(kept) };
      void this.#shelf.write([answer], { ...terms, ttlMs }, this.#call.askedAtMs);
    }
    void this.#shelf.write([{ key: this.#key, value: this.#holder }], terms);
  }

  /** On every exit, after any `keep`. */
  release(): void {
    this.#lease?.release();
  }

  async #repeat(firstCallId: string): Promise<Repeat | Failure> {
    const [sealed] = await this.#shelf.read([this.#answerKey]);
    const kept = this.#seal.open<Kept>(sealed);
    if (kept) {
      const { status, headers, base64 } = kept;
      return { firstCallId, reply: { status, headers, body: Buffer.from(base64, "base64") } };
    }
    const message = `This Idempotency-Key was answered by call ${firstCallId}, whose answer is not kept, for its size, age or data class, or after a purge. A new key runs the call again.`;
    return failure("conflict", message, { ...HEADER, code: "idempotency_answer_not_kept", final: true });
  }

  get #holder(): string {
    return `${this.#seal.key} ${this.#call.callId}`;
  }

  /** In the key's own shard, so that it is written first. */
  get #answerKey(): string {
    return `${this.#key}-answer`;
  }
}

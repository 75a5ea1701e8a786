import { type Timer, within } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { Refusal } from "../../canonical/failure.ts";
import type { HeaderMap } from "../../wire/http.ts";
import type { Credential, CredentialSource } from "./credential.ts";

export interface Grant<Value> {
  readonly value: Value;
  readonly expiresAtMs?: number;
}

const FETCH_LIMIT_MS = 10_000;
const SHORTEST_WAIT_MS = 1000;
const LONGEST_RETRY_MS = 30_000;
/** Also for what never expires, since the file behind it may have been replaced. */
const LONGEST_WAIT_MS = 15 * 60_000;

/** A credential that is renewed in the background at half its remaining life, so that no call waits for it. */
export class Lease<Value> {
  readonly #source: CredentialSource;
  readonly #fetch: () => Promise<Grant<Value>>;
  #grant: Grant<Value> | undefined;
  #first: Promise<void> | undefined;
  #timer: Timer | undefined;
  #failures = 0;
  #closed = false;

  constructor(source: CredentialSource, fetch: () => Promise<Grant<Value>>) {
    this.#source = source;
    this.#fetch = fetch;
  }

  /** Resolves once the first fetch has succeeded or failed. */
  start(): Promise<void> {
    this.#first ??= this.#renew();
    return this.#first;
  }

  close(): void {
    this.#closed = true;
    this.#timer?.cancel();
  }

  /** Waits for nothing but the very first fetch. */
  async value(): Promise<Value> {
    if (!this.#grant) await this.start();
    const grant = this.#grant;
    if (grant && this.#remainingMs(grant) > 0) return grant.value;
    throw new Refusal(
      "credential-rejected",
      `The gateway could not get a credential for provider "${this.#source.provider}". Its log has the reason.`,
    );
  }

  #remainingMs(grant: Grant<Value>): number {
    return (grant.expiresAtMs ?? Number.POSITIVE_INFINITY) - this.#source.clock.now();
  }

  async #renew(): Promise<void> {
    const { clock, log, provider } = this.#source;
    let waitMs: number;
    try {
      this.#grant = await within(clock, FETCH_LIMIT_MS, "Fetching the credential", this.#fetch());
      if (this.#failures > 0) log.info({ provider }, "got a credential again");
      this.#failures = 0;
      waitMs = Math.min(this.#remainingMs(this.#grant) / 2, LONGEST_WAIT_MS);
    } catch (error) {
      // Only the message: the errors of these libraries carry the whole request, secrets included.
      if (this.#failures === 0) log.warn({ provider, reason: messageOf(error) }, "cannot get a credential; retrying");
      waitMs = Math.min(SHORTEST_WAIT_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
    }
    if (!this.#closed) this.#timer = clock.after(Math.max(waitMs, SHORTEST_WAIT_MS), () => void this.#renew());
  }
}

/** A credential that is the same headers on every request, until they are renewed. */
export function leasedHeaders(
  source: CredentialSource,
  id: () => string,
  fetch: () => Promise<Grant<HeaderMap>>,
): Credential {
  const lease = new Lease(source, fetch);
  return { id, headers: () => lease.value(), start: () => lease.start(), close: () => lease.close() };
}

import { z } from "zod";
import type { Clock } from "../base/clock.ts";
import { type Term, termOf, type Vault, VaultRefusal } from "./vault.ts";

const lease = z.object({ lease_id: z.string(), lease_duration: z.number(), renewable: z.boolean() });
const fields = z.record(z.string(), z.unknown());
const secret = lease.extend({ data: fields });
const versioned = z.object({ data: fields, metadata: z.object({ version: z.number() }) });
const mount = z.object({
  data: z.object({ path: z.string(), options: z.object({ version: z.string() }).nullish().catch(null) }),
});

/** One path in Vault. All its fields come from one reading, so that a user name and its password belong together. */
export class VaultSecret {
  fields: Readonly<Record<string, unknown>> = {};
  /** Of a KV version 2 secret. */
  version: number | undefined;
  readonly #vault: Vault;
  readonly #path: string;
  readonly #clock: Clock;
  #lease: { readonly id: string; readonly term: Term; readonly tokenVersion: number } | undefined;

  constructor(vault: Vault, path: string, clock: Clock) {
    this.#vault = vault;
    this.#path = path.replace(/^\/+/, "");
    this.#clock = clock;
  }

  /** Whether its lease needs `refresh` now. */
  get isDue(): boolean {
    const held = this.#lease;
    return (
      held !== undefined &&
      (this.#clock.monotonic() >= held.term.renewAtMs || held.tokenVersion !== this.#vault.tokenVersion)
    );
  }

  get leaseHasEnded(): boolean {
    return this.#lease !== undefined && this.#clock.monotonic() >= this.#lease.term.endsAtMs;
  }

  /** Renews the lease if there is one that can be, since each reading makes a new credential. Otherwise, reads. */
  async refresh(): Promise<void> {
    if (!(await this.#renew())) await this.#read();
  }

  async #renew(): Promise<boolean> {
    const [held, nowMs] = [this.#lease, this.#clock.monotonic()];
    if (held?.tokenVersion !== this.#vault.tokenVersion) return false;
    const { renewable, seconds, renewAtMs } = held.term;
    if (!renewable) return nowMs < renewAtMs;
    const renewed = await this.#vault
      .request("sys/leases/renew", lease, { lease_id: held.id, increment: seconds })
      .catch(unlessRefused);
    // A shorter term means that the lease is near its maximum age.
    if (!renewed || renewed.lease_duration < seconds) return false;
    this.#lease = { ...held, term: termOf(seconds, renewed.renewable, nowMs) };
    return true;
  }

  async #read(): Promise<void> {
    const path = await this.#apiPath();
    const nowMs = this.#clock.monotonic();
    const { data, lease_id: id, lease_duration: seconds, renewable } = await this.#vault.request(path, secret);
    const inner = versioned.safeParse(data).data;
    this.fields = inner?.data ?? data;
    this.version = inner?.metadata.version;
    this.#lease = id
      ? { id, term: termOf(seconds, renewable, nowMs), tokenVersion: this.#vault.tokenVersion }
      : undefined;
  }

  /** KV version 2 has `data/` after the mount, which `vault kv get` and Vault's web page leave out. Both forms work. */
  async #apiPath(): Promise<string> {
    const found = await this.#vault.request(`sys/internal/ui/mounts/${this.#path}`, mount).catch(unlessRefused);
    if (found?.data.options?.version !== "2" || !this.#path.startsWith(found.data.path)) return this.#path;
    const rest = this.#path.slice(found.data.path.length);
    return rest.startsWith("data/") ? this.#path : `${found.data.path}data/${rest}`;
  }
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof VaultRefusal) return undefined;
  throw error;
}

import { randomUUID } from "node:crypto";
import { z } from "zod";
import { type Clock, every, type Timer, within } from "../base/clock.ts";
import type { RedisConnection, RedisScript } from "../connections/redis.ts";
import type { CircuitState } from "./circuit.ts";

const POLL_MS = 200;
/** A call waits no longer than this to learn whether it is the probe. */
const CLAIM_WAIT_MS = 500;
/** A change that could not be sent for this long may no longer be true. */
const MAX_DELAY_MS = 5000;
const MAX_ENTRIES = 1024;

/**
 * All circuits that are or lately were open live in one hash, as JSON by target id. Times are Redis's own, so
 * replicas' clocks need not agree. A probe is a lease that its holder renews at each poll.
 */
const PRELUDE = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local LEASE_MS, KEEP_OPEN_MS, KEEP_CLOSED_MS = 3000, 3600000, 60000
local function read(id)
  local text = redis.call('HGET', KEYS[1], id)
  return text and cjson.decode(text)
end
local function write(id, entry)
  redis.call('HSET', KEYS[1], id, cjson.encode(entry))
  redis.call('PEXPIRE', KEYS[1], 24 * KEEP_OPEN_MS)
end
local worker = ARGV[1]
`;

/** ARGV: worker, changes, ids being probed. Applies the changes, renews or ends the leases, and returns everything. */
const SYNC = `${PRELUDE}
for id, change in pairs(cjson.decode(ARGV[2])) do
  local entry = read(id)
  local already = entry and entry.open and change.open and entry.due > now
  if not already and (entry or redis.call('HLEN', KEYS[1]) < ${MAX_ENTRIES}) then
    local stamp = time[1] .. '.' .. time[2]
    write(id, {open = change.open, due = now + math.floor(change.restMs), openings = change.openings, stamp = stamp})
  end
end
local probing = cjson.decode(ARGV[3])
local fields, states = redis.call('HGETALL', KEYS[1]), {}
for at = 1, #fields, 2 do
  local id, entry = fields[at], cjson.decode(fields[at + 1])
  if entry.prober == worker then
    if probing[id] then entry.lease = now + LEASE_MS else entry.prober, entry.lease = nil, nil end
    write(id, entry)
  end
  if now - entry.due > (entry.open and KEEP_OPEN_MS or KEEP_CLOSED_MS) then
    redis.call('HDEL', KEYS[1], id)
  else
    states[id] = {open = entry.open, restMs = math.max(entry.due - now, 0), openings = entry.openings, stamp = entry.stamp}
  end
end
return cjson.encode(states)`;

/** ARGV: worker, id. Returns 1 if this worker may probe. */
const CLAIM = `${PRELUDE}
local entry = read(ARGV[2])
if not entry or not entry.open then return 1 end
if entry.due > now or (entry.prober ~= worker and (entry.lease or 0) > now) then return 0 end
entry.prober, entry.lease = worker, now + LEASE_MS
write(ARGV[2], entry)
return 1`;

const statesSchema = z.record(
  z.string(),
  z.object({ open: z.boolean(), restMs: z.number(), openings: z.number(), stamp: z.string() }),
);

/** Tells other workers when a circuit opens or closes here, and hears when one does there. */
export class SharedCircuits {
  /** Resolves when Redis has been asked for the first time. */
  readonly ready: Promise<void>;
  readonly #worker = randomUUID();
  readonly #clock: Clock;
  readonly #redis: RedisConnection;
  readonly #adopt: (id: string, state: CircuitState) => void;
  readonly #sync: RedisScript;
  readonly #claim: RedisScript;
  readonly #timer: Timer;
  readonly #unsent = new Map<string, { readonly state: CircuitState; readonly atMs: number }>();
  /** Until when each of this worker's probes keeps its lease. */
  readonly #probing = new Map<string, number>();
  #stamps = new Map<string, string>();
  #polling = false;

  constructor(clock: Clock, redis: RedisConnection, adopt: (id: string, state: CircuitState) => void) {
    this.#clock = clock;
    this.#redis = redis;
    this.#adopt = adopt;
    this.#sync = redis.script(SYNC);
    this.#claim = redis.script(CLAIM);
    this.#timer = every(clock, POLL_MS, () => void this.#poll());
    this.ready = this.#poll();
  }

  publish(id: string, state: CircuitState): void {
    if (this.#unsent.size < MAX_ENTRIES) this.#unsent.set(id, { state, atMs: this.#clock.monotonic() });
    void this.#poll();
  }

  /** Whether this worker may send the probe. Without Redis, each sends its own. */
  async claimProbe(id: string, untilMs: number): Promise<boolean> {
    this.#probing.set(id, untilMs);
    if (!this.#redis.available) return true;
    const claim = this.#claim([this.#key], [this.#worker, id]);
    return (await within(this.#clock, CLAIM_WAIT_MS, "Claiming a probe", claim).catch(() => 1)) === 1;
  }

  releaseProbe(id: string): void {
    this.#probing.delete(id);
  }

  close(): void {
    this.#timer.cancel();
  }

  get #key(): string {
    return this.#redis.key("circuits");
  }

  async #poll(): Promise<void> {
    if (this.#polling) return;
    this.#polling = true;
    const nowMs = this.#clock.monotonic();
    for (const [id, { atMs }] of this.#unsent) if (nowMs - atMs > MAX_DELAY_MS) this.#unsent.delete(id);
    const sent = [...this.#unsent];
    const changes = sent.map(([id, { state, atMs }]) => [id, { ...state, restMs: state.restMs - (nowMs - atMs) }]);
    const probing = [...this.#probing].filter(([, untilMs]) => untilMs > nowMs);
    try {
      const args = [changes, probing].map((entries) => JSON.stringify(Object.fromEntries(entries)));
      const reply = await this.#sync([this.#key], [this.#worker, ...args]);
      for (const [id, change] of sent) if (this.#unsent.get(id) === change) this.#unsent.delete(id);
      this.#hear(Object.entries(statesSchema.parse(JSON.parse(String(reply)))));
    } catch {
      // The connection reports its own outages. Local state serves meanwhile, and the next poll tries again.
    } finally {
      this.#polling = false;
    }
  }

  #hear(states: readonly (readonly [string, CircuitState & { readonly stamp: string }])[]): void {
    for (const [id, state] of states) {
      if (state.stamp !== this.#stamps.get(id) && !this.#unsent.has(id)) this.#adopt(id, state);
    }
    this.#stamps = new Map(states.map(([id, { stamp }]) => [id, stamp]));
  }
}

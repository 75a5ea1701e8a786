import { type Clock, every, type Timer } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../config/schema.ts";
import type { RedisConnection, RedisScript } from "../connections/redis.ts";
import type { Counter, Counters } from "./counters.ts";
import { HEARTBEAT, REPORT, type Receipt, type Report } from "./redis-scripts.ts";
import { type Link, Slot } from "./redis-slot.ts";
import { blocks } from "./rules.ts";
import { type Claim, fitsAsKnown, learnOwnSpend, type Store, type Verdict } from "./store.ts";

const HEARTBEAT_MS = 1_000;
/** After an outage, the time that every worker gets to reconnect and report what it did meanwhile. */
const RECOVERY_MS = 4_000;
/** How many idle counters each heartbeat brings up to date. */
const REFRESHED_PER_BEAT = 32;

export interface RedisStoreOptions {
  readonly run: string;
  readonly clock: Clock;
  readonly log: Log;
  readonly counters: Counters;
  readonly settings: () => Settings["quota"];
  /** Asks for `restore` to be called soon. */
  readonly readLedger: () => void;
}

/** Workers share their counters through Redis. While it cannot be trusted, each keeps to its share of what was left. */
export class RedisStore implements Store, Link {
  readonly run: string;
  readonly clock: Clock;
  living: readonly string[] = [];
  readonly #redis: RedisConnection;
  readonly #options: RedisStoreOptions;
  readonly #heartbeat: RedisScript;
  readonly #report: RedisScript;
  readonly #slots = new Map<string, Slot>();
  /** Counters on which this worker is using an allowance. */
  readonly #drawnOn = new Set<Counter>();
  #state: "starting" | "trusted" | "away" | "recovering" | "closed" = "starting";
  #recoveredAt = 0;
  #needsLedger = false;
  /** Those that were alive when Redis was last trusted, or more. */
  #workers: number | undefined;
  #refreshing: Iterator<Counter, undefined> | undefined;
  #beating = false;
  #timer: Timer | undefined;

  constructor(redis: RedisConnection, options: RedisStoreOptions) {
    this.run = options.run;
    this.clock = options.clock;
    this.#redis = redis;
    this.#options = options;
    this.#heartbeat = redis.script(HEARTBEAT);
    this.#report = redis.script(REPORT);
  }

  get available(): boolean {
    return this.#state !== "away" && this.#state !== "starting" && this.#redis.available;
  }

  get trusted(): boolean {
    return this.#state === "trusted" && this.#redis.available;
  }

  async join(): Promise<void> {
    await this.#beat();
    this.#timer = every(this.clock, HEARTBEAT_MS, () => void this.#beat());
  }

  take(claims: readonly Claim[]): Verdict | Promise<Verdict> {
    if (claims.length === 0) return undefined;
    if (!this.#redis.available) this.failed("Redis is unavailable");
    if (!this.trusted) return this.takeFromShare(claims);
    const bySlot = Map.groupBy(claims, (claim) => claim.rule.owner.slot);
    // The team comes first: a call that it refuses must not, even briefly, hold what all teams share.
    const groups = [...bySlot.values()].sort((a, b) => Number(isShared(a)) - Number(isShared(b)));
    return groups.every((group) => group.every(isCovered)) ? this.#takeHere(claims) : this.#takeInTurn(groups);
  }

  changed(counter: Counter): void {
    if (counter.allowance > 0n && counter.ownUsed <= counter.allowance) this.#drawnOn.add(counter);
    else this.#slotOf(counter).report(counter);
  }

  restore(totals: ReadonlyMap<Counter, ReadonlyMap<string, bigint>>): void {
    for (const [counter, byRun] of totals) {
      const others = learnOwnSpend(counter, byRun, this.run);
      if (others > counter.othersSpent) counter.othersSpent = others;
      counter.ledger = byRun;
      this.#slotOf(counter).report(counter);
    }
    this.#needsLedger = false;
  }

  async close(): Promise<void> {
    this.#timer?.cancel();
    this.#state = "closed";
    for (const counter of this.#options.counters.all()) {
      if (counter.held === 0n && counter.allowance === 0n) continue;
      counter.held = counter.allowance = 0n;
      this.changed(counter);
    }
    await Promise.all([...this.#slots.values()].map((slot) => slot.flush()));
    await this.#redis.run((client) => client.hdel(this.#workersKey, this.run)).catch(() => {});
  }

  async send(slot: string, counters: readonly Counter[], report: Report): Promise<Receipt> {
    const keys = [`{${slot}}:runs`, `{${slot}}:holds:`, ...counters.map((counter) => counter.key)];
    const reply = await this.#report(
      keys.map((key) => this.#redis.key(key)),
      [JSON.stringify(report)],
    );
    return JSON.parse(String(reply)) as Receipt;
  }

  takeFromShare(claims: readonly Claim[]): Verdict {
    const { whileRedisIsDown, assumedWorkers } = this.#options.settings();
    const workers = BigInt(this.#workers ?? Math.max(assumedWorkers, this.living.length));
    for (const claim of claims) {
      const refused = whileRedisIsDown === "refuse" && blocks(claim.rule) && claim.ceiling !== undefined;
      if (refused || !fitsShare(claim, workers)) return { claim, outage: true };
    }
    return this.#takeHere(claims);
  }

  failed(cause: unknown): void {
    if (this.#state === "away" || this.#state === "closed") return;
    if (this.#state !== "recovering") {
      this.#options.log.warn({ cause: messageOf(cause) }, "Limits and budgets now keep to this worker's share");
      this.#options.readLedger();
    }
    this.#state = "away";
  }

  lost(slot: string): void {
    for (const counter of this.#options.counters.inSlot(slot)) this.#slotOf(counter).report(counter);
    this.#rebuild();
  }

  #rebuild(): void {
    if (this.#state === "closed") return;
    if (this.#state === "recovering" && this.#needsLedger) return;
    this.#options.log.warn("Redis has lost this worker's counters, and they are being rebuilt");
    this.#needsLedger = true;
    this.#recover();
    this.#options.readLedger();
  }

  get #workersKey(): string {
    return this.#redis.key("{org}:workers");
  }

  #slotOf({ rule }: Counter): Slot {
    const name = rule.owner.slot;
    const slot = this.#slots.get(name) ?? new Slot(name, this);
    this.#slots.set(name, slot);
    return slot;
  }

  #takeHere(claims: readonly Claim[]): undefined {
    for (const { counter, amount } of claims) {
      counter.held += amount;
      this.changed(counter);
    }
  }

  async #takeInTurn(groups: readonly Claim[][]): Promise<Verdict> {
    const taken: Claim[] = [];
    for (const claims of groups) {
      const [first] = claims;
      const here = !first || claims.every(isCovered);
      const shortfall = here ? this.#takeHere(claims) : await this.#slotOf(first.counter).ask(claims);
      for (const { counter } of claims) if (counter.allowance > 0n) this.#drawnOn.add(counter);
      if (shortfall) {
        this.#takeHere(taken.map((claim) => ({ ...claim, amount: -claim.amount })));
        return shortfall;
      }
      taken.push(...claims);
    }
    return undefined;
  }

  async #beat(): Promise<void> {
    if (this.#beating) return;
    this.#beating = true;
    this.#returnAllowances();
    try {
      const [known, ...living] = (await this.#heartbeat([this.#workersKey], [this.run])) as [number, ...string[]];
      if (this.#state !== "closed") this.#heard(known === 1, living);
    } catch (error) {
      this.failed(error);
      const nowMs = this.clock.now();
      for (const slot of this.#slots.values())
        slot.forget(({ keepUntilMs, rule }) => !!rule.span && keepUntilMs < nowMs);
    }
    this.#beating = false;
  }

  #heard(known: boolean, living: readonly string[]): void {
    // The ledger has what a dead worker's last calls cost.
    if (this.living.some((run) => !living.includes(run))) this.#options.readLedger();
    this.living = living;
    if (this.#state === "starting") this.#state = "trusted";
    else if (!known) this.#rebuild();
    else if (this.#state === "away") this.#recover();
    else if (this.#state === "recovering" && !this.#needsLedger && this.clock.monotonic() >= this.#recoveredAt) {
      this.#state = "trusted";
      this.#options.log.info("Limits and budgets are shared through Redis again");
    }
    if (this.#state === "trusted") this.#workers = living.length;
    else if (this.#workers !== undefined) this.#workers = Math.max(this.#workers, living.length);
    this.#refresh();
  }

  #recover(): void {
    this.#state = "recovering";
    this.#recoveredAt = this.clock.monotonic() + RECOVERY_MS;
    for (const counter of this.#options.counters.all()) this.#slotOf(counter).report(counter);
  }

  #returnAllowances(): void {
    for (const counter of this.#drawnOn) {
      counter.allowance = 0n;
      this.changed(counter);
    }
    this.#drawnOn.clear();
  }

  /** A share is only as good as the last known remainder, and a slot that nobody calls on may have lost its data. */
  #refresh(): void {
    this.#refreshing ??= this.#options.counters.all();
    for (let count = 0; count < REFRESHED_PER_BEAT; count++) {
      const counter = this.#refreshing.next().value;
      if (!counter) {
        this.#refreshing = undefined;
        return;
      }
      if (counter.keepUntilMs > this.clock.now() || counter.held > 0n) this.#slotOf(counter).report(counter);
    }
  }
}

function isShared([claim]: readonly Claim[]): boolean {
  return claim?.rule.owner.team === undefined;
}

/** Whether the claim needs no word from Redis. */
function isCovered(claim: Claim): boolean {
  const { counter, amount, ceiling } = claim;
  return ceiling === undefined || (counter.ownUsed + amount <= counter.allowance && fitsAsKnown(claim));
}

function fitsShare({ rule, counter, amount, ceiling }: Claim, workers: bigint): boolean {
  if (ceiling === undefined) return true;
  // Rounding money down keeps the shares within the budget. Rounding counts up leaves every worker at least one.
  const shareOf = (whole: bigint): bigint => (rule.measure === "usd" ? whole : whole + workers - 1n) / workers;
  // The other workers' calls will end without our hearing of it.
  if (rule.measure === "concurrency") return counter.held + amount <= shareOf(ceiling);
  const left = ceiling - counter.othersSpent - counter.othersHeld - counter.baseline;
  return counter.ownUsed + amount <= counter.baseline + (left > 0n ? shareOf(left) : left);
}

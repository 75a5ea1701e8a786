import type { Clock } from "../base/clock.ts";
import type { PicoUsd } from "../base/money.ts";
import type { DialectName } from "../canonical/dialect-name.ts";
import type { Failure } from "../canonical/failure.ts";
import { sumTokens, totalInput, type Usage } from "../canonical/usage.ts";
import type { Settings } from "../config/schema.ts";
import { newAlerts } from "./alerts.ts";
import type { BudgetAlert, Denial, Hold, HoldRequest, Tab, TabRequest } from "./contract.ts";
import type { Counter, Counters } from "./counters.ts";
import { rateLimitHeaders, type Standing } from "./headers.ts";
import { blocks, coversModel, downgradeOf, type Measure, type Rule, type Rulebook } from "./rules.ts";
import type { Claim, Store, Verdict } from "./store.ts";
import { denialOf, isSpent, tooManyCounters, unknownPrice } from "./wording.ts";

/** How many output tokens a stream holds at a time. */
const SLICE_TOKENS = 8_192;
/** The next slice is asked for this early, so that it is there before it is needed. */
const SLICE_LEAD_TOKENS = 1_024;
/** What a rate limit reserves for an answer, until it is known. */
const LIKELY_OUTPUT_TOKENS = 1_024;

/** What all the tabs of a worker share. */
export interface Books {
  readonly counters: Counters;
  readonly store: Store;
  readonly clock: Clock;
  readonly alert: (alert: BudgetAlert) => void;
}

export function atCeilingPrice(settings: Settings, inputTokens: number, outputTokens: number): PicoUsd | undefined {
  const price = settings.ceilingPrice;
  return price && BigInt(inputTokens) * price.input + BigInt(outputTokens) * price.output;
}

/** An attempt's hold while it is open. */
interface Holding {
  readonly attempt: HoldRequest;
  /** Its budgets and rate limits, each of which may alert. */
  readonly rules: readonly Rule[];
  readonly claims: Claim[];
  coveredTokens: number;
  held: PicoUsd;
  /** The size of the answer at which to ask for another slice. */
  nextSliceAt: number;
  state: "held" | "released" | "settled";
}

const NEVER = Number.POSITIVE_INFINITY;

/** These count a caller's calls, however many attempts they make. A provider's count attempts. */
function countsCalls({ measure, owner }: Rule): boolean {
  return (measure === "requests" || measure === "concurrency") && owner.kind !== "provider";
}

function then<From, To>(value: From | Promise<From>, next: (value: From) => To): To | Promise<To> {
  return value instanceof Promise ? value.then(next) : next(value);
}

export class CallTab implements Tab {
  readonly #books: Books;
  readonly #rulebook: Rulebook;
  readonly #call: TabRequest;
  readonly #rules: readonly Rule[];
  readonly #holdings: Holding[] = [];
  /** The call's own places under concurrency limits. */
  readonly #places: Claim[] = [];
  #admitted = false;
  #closed = false;

  constructor(books: Books, rulebook: Rulebook, call: TabRequest) {
    this.#books = books;
    this.#rulebook = rulebook;
    this.#call = call;
    this.#rules = rulebook.ofCaller(call.scopes, call.app);
  }

  get blocking(): boolean {
    return this.#rules.some((rule) => blocks(rule) && coversModel(rule, this.#call.model));
  }

  admit(): Failure | undefined | Promise<Failure | undefined> {
    return then(
      this.#take([], () => 0n, []),
      (denial) => denial?.failure,
    );
  }

  hold(attempt: HoldRequest): Hold | Denial | Promise<Hold | Denial> {
    const { target, choices = 1, model = this.#call.model } = attempt;
    const rules = this.#rules.filter((rule) => !countsCalls(rule) && coversModel(rule, model));
    for (const rule of this.#rulebook.ofProvider(target.provider))
      if (coversModel(rule, target.model)) rules.push(rule);

    const worstTokens = capOf(attempt) ?? this.#settings.quota.assumedOutputTokens * choices;
    // Only the first choice is seen growing.
    const sliced = attempt.stream && choices === 1 && !rules.some((rule) => rule.budget?.strict);
    const coveredTokens = sliced ? Math.min(worstTokens, SLICE_TOKENS) : worstTokens;
    const worstCost = rules.some((rule) => rule.budget) ? this.#price(attempt, coveredTokens) : 0n;
    const blocker = rules.find(blocks);
    if (worstCost === undefined && blocker) return unknownPrice(blocker, this.#call.scopes, target.id);

    const likelyTokens = Math.min(worstTokens, LIKELY_OUTPUT_TOKENS);
    const amountOf = ({ budget, measure, limit }: Rule): bigint => {
      if (budget) return worstCost ?? 0n;
      if (measure === "inputTokens") return BigInt(Math.ceil(attempt.inputTokens));
      if (measure === "requests" || measure === "concurrency") return 1n;
      // A guess that is above the whole limit must not refuse the call for ever.
      const guess = measure === "usd" ? (this.#price(attempt, likelyTokens) ?? 0n) : BigInt(likelyTokens);
      return guess < limit || limit === 0n ? guess : limit;
    };
    const holding: Holding = {
      attempt,
      rules,
      claims: [],
      coveredTokens,
      held: worstCost ?? 0n,
      nextSliceAt: NEVER,
      state: "held",
    };
    return then(this.#take(rules, amountOf, holding.claims, model), (denial) => denial ?? this.#open(holding));
  }

  headers(dialect: DialectName): Record<string, string> {
    const nowMs = this.#books.clock.now();
    const standings: Standing[] = [];
    for (const rule of this.#rules) {
      const counter = rule.span === "minute" && coversModel(rule, this.#call.model) && this.#counter(rule, nowMs);
      if (!counter) continue;
      const { measure, limit } = rule;
      const left = limit - counter.totalUsed;
      standings.push({ measure, limit, remaining: left > 0n ? left : 0n, resetsAtMs: counter.endMs });
    }
    return standings.length > 0 ? rateLimitHeaders(dialect, standings, nowMs) : {};
  }

  close(): void {
    this.#closed = true;
    for (const claim of this.#places.splice(0)) this.#book(claim.counter, -claim.amount, 0n);
    for (const holding of this.#holdings.splice(0)) this.#release(holding);
  }

  get #settings(): Settings {
    return this.#rulebook.snapshot.settings;
  }

  #price({ target, inputTokens, serviceTier }: HoldRequest, outputTokens: number): PicoUsd | undefined {
    const input = Math.ceil(inputTokens);
    const listed = target.tariff.worstCase(input, outputTokens, this.#books.clock.now(), serviceTier);
    return listed ?? atCeilingPrice(this.#settings, input, outputTokens);
  }

  #counter(rule: Rule, nowMs: number): Counter | undefined {
    const { scopes, startedAtMs } = this.#call;
    return this.#books.counters.at(rule, scopes, rule.budget ? startedAtMs : nowMs, this.#settings.quota.maxCounters);
  }

  /** Claims under these rules, and for the call itself if it is not yet admitted. The former go into `taken`. */
  #take(
    rules: readonly Rule[],
    amountOf: (rule: Rule) => bigint,
    taken: Claim[],
    model?: string,
  ): Denial | undefined | Promise<Denial | undefined> {
    const nowMs = this.#books.clock.now();
    const admitting = !this.#admitted;
    const own = admitting ? this.#rules.filter((rule) => countsCalls(rule) && coversModel(rule, this.#call.model)) : [];
    const claims: Claim[] = [];
    for (const rule of [...rules, ...own]) {
      const counter = this.#counter(rule, nowMs);
      if (!counter) return tooManyCounters(rule, this.#call.scopes);
      const amount = countsCalls(rule) ? 1n : amountOf(rule);
      addClaim(claims, { rule, counter, amount, ceiling: amount === 0n ? undefined : this.#ceiling(rule, model) });
    }
    this.#admitted = true;
    return then(this.#books.store.take(claims), (shortfall) => {
      if (shortfall) {
        if (admitting) this.#admitted = false;
        return this.#deny(shortfall);
      }
      for (const claim of claims) {
        if (claim.rule.measure === "requests") this.#book(claim.counter, -claim.amount, claim.amount);
        else (countsCalls(claim.rule) ? this.#places : taken).push(claim);
      }
      if (this.#closed) this.close();
      return undefined;
    });
  }

  /** `model` is that of a new attempt. A further slice has none: an answer under way may use the whole budget. */
  #ceiling(rule: Rule, model: string | undefined): bigint | undefined {
    const { budget, limit } = rule;
    if (!budget || model === undefined) return limit;
    if (this.#call.priority === "batch") return (limit * BigInt(budget.batchUpTo)) / 100n;
    return budget.atLimit === "overrun" || downgradeOf(rule) === model ? undefined : limit;
  }

  #deny(shortfall: NonNullable<Verdict>): Denial {
    const { rule, counter, ceiling } = shortfall.claim;
    if (ceiling === rule.limit && isSpent(shortfall)) this.#alert(rule, counter, true);
    return denialOf(shortfall, this.#call.scopes, this.#books.clock.now());
  }

  #open(holding: Holding): Hold {
    this.#holdings.push(holding);
    if (holding.attempt.stream && holding.rules.some(blocks)) awaitNextSlice(holding);
    if (this.#closed) this.close();
    return {
      granted: true,
      held: () => holding.held || undefined,
      grow: (outputTokens) => (outputTokens < holding.nextSliceAt ? undefined : this.#slice(holding, outputTokens)),
      settle: (usage, cost) => this.#settle(holding, usage, cost),
    };
  }

  async #slice(holding: Holding, outputTokens: number): Promise<Failure | undefined> {
    const { attempt, coveredTokens } = holding;
    holding.nextSliceAt = NEVER;
    const wanted = Math.min(Math.max(coveredTokens, Math.ceil(outputTokens)) + SLICE_TOKENS, capOf(attempt) ?? NEVER);
    const amount = (this.#price(attempt, wanted) ?? 0n) - (this.#price(attempt, coveredTokens) ?? 0n);
    const taken: Claim[] = [];
    const denial = await this.#take(holding.rules.filter(blocks), () => amount, taken);
    if (holding.state !== "held") {
      for (const claim of taken) this.#book(claim.counter, -claim.amount, 0n);
      return undefined;
    }
    if (denial) {
      // The answer may yet end within what it holds. Ask once more when that runs out.
      if (outputTokens >= coveredTokens) return denial.failure;
      holding.nextSliceAt = coveredTokens;
      return undefined;
    }
    holding.claims.push(...taken);
    holding.coveredTokens = wanted;
    holding.held += amount;
    awaitNextSlice(holding);
    return undefined;
  }

  #release(holding: Holding): void {
    if (holding.state !== "held") return;
    holding.state = "released";
    holding.nextSliceAt = NEVER;
    for (const claim of holding.claims) this.#book(claim.counter, -claim.amount, 0n);
  }

  #settle(holding: Holding, usage: Usage, cost: PicoUsd | undefined): void {
    if (holding.state === "settled") return;
    this.#release(holding);
    holding.state = "settled";
    const tokens = usage.passes ? sumTokens([usage]) : usage;
    const [input, output] = [Math.ceil(totalInput(tokens)), Math.ceil(tokens.output)];
    const used: Partial<Record<Measure, bigint>> = {
      inputTokens: BigInt(input),
      outputTokens: BigInt(output),
      usd: cost ?? atCeilingPrice(this.#settings, input, output),
    };
    for (const [index, { counter, rule }] of holding.claims.entries()) {
      const isSlice = holding.claims.findIndex((claim) => claim.counter === counter) < index;
      if (isSlice) continue;
      this.#book(counter, 0n, used[rule.measure] ?? 0n);
      if (rule.budget)
        for (const other of holding.rules) if (other.stem === rule.stem) this.#alert(other, counter, false);
    }
  }

  #book(counter: Counter, held: bigint, spent: bigint): void {
    counter.held += held;
    counter.spent += spent;
    this.#books.store.changed(counter);
  }

  #alert(rule: Rule, counter: Counter, refused: boolean): void {
    for (const alert of newAlerts(rule, counter, this.#call.scopes, refused)) this.#books.alert(alert);
  }
}

function capOf({ outputTokens, target, choices = 1 }: HoldRequest): number | undefined {
  const { maxOutputTokens } = target.capabilities;
  const cap = outputTokens ?? (maxOutputTokens && maxOutputTokens * choices);
  // The provider will refuse a cap that is not a count, but it has to be asked.
  return cap !== undefined && cap >= 0 ? Math.min(Math.ceil(cap), Number.MAX_SAFE_INTEGER) : undefined;
}

function awaitNextSlice(holding: Holding): void {
  const complete = holding.coveredTokens >= (capOf(holding.attempt) ?? NEVER);
  holding.nextSliceAt = complete ? NEVER : holding.coveredTokens - SLICE_LEAD_TOKENS;
}

/** Rules on one counter, such as a downgrade at $100 and a block at $200, make one claim: the tightest. */
function addClaim(claims: Claim[], claim: Claim): void {
  const index = claims.findIndex(({ counter }) => counter === claim.counter);
  const rival = claims[index];
  if (!rival) claims.push(claim);
  else if (claim.ceiling !== undefined && (rival.ceiling === undefined || claim.ceiling < rival.ceiling))
    claims[index] = claim;
}

import type { PicoUsd } from "../base/money.ts";
import { isOutput } from "../canonical/events.ts";
import { type Failure, failure } from "../canonical/failure.ts";
import { NO_USAGE } from "../canonical/usage.ts";
import type { ClientRequest, Frame } from "../dialects/contract.ts";
import type { Denial, Hold, Tab } from "../quota/contract.ts";
import type { AttemptRecord } from "../usage/record.ts";
import type { AnswerReader, Edits, WholeAnswer } from "../vendors/contract.ts";
import { translate } from "../vendors/translate.ts";
import type { ReplyHead, WholeReply } from "../wire/http.ts";
import type { CallBooks } from "./books.ts";
import { charge, isBilled } from "./charge.ts";
import type { Carrier, CarrierName } from "./exchange.ts";
import type { Attempt, Leg } from "./failover.ts";
import type { Gateway } from "./gateway.ts";
import { Meter } from "./meter.ts";
import { type Receiver, receiveStream, receiveWhole } from "./receive.ts";
import { failureOf } from "./thrown.ts";
import { Watchdog } from "./watchdog.ts";

/** A Responses stream opens by repeating the request's tools and instructions twice. */
const MAX_PREAMBLE_BYTES = 16 * 1024 * 1024;
const FRAME_OVERHEAD_BYTES = 128;
/** Cancelling a finished stream would close a connection that the next call could use, so its end gets this long. */
const LINGER_MS = 1000;
/** How long usage and a closing marker are waited for, after the stop reason. */
const TAIL_MS = 5000;

const UNRECORDED = failure(
  "overloaded",
  "The gateway cannot record spend just now, and this call has a blocking budget.",
  {
    code: "journal_full",
    retryAfterMs: 5000,
  },
);

/** What the attempts of one call share. */
export interface Call {
  readonly gateway: Gateway;
  readonly carry: CarrierName;
  readonly carrier: Carrier;
  readonly tab: Tab;
  readonly books: CallBooks;
  readonly outlet: Outlet;
}

/** Where the winning attempt's answer goes. */
export interface Outlet {
  /** The attempt is about to be sent, without these fields. */
  expect(attempt: ProviderAttempt): void;
  begin(attempt: ProviderAttempt): void;
  write(frames: readonly Frame[]): void;
  end(frames: readonly Frame[]): void;
  whole(answer: WholeAnswer): void;
  readonly continuable: string | undefined;
}

/** One request to one target: translate, hold, journal, send, await the first output; and settle, once, on every exit. */
export class ProviderAttempt implements Attempt, Receiver {
  readonly leg: Leg;
  readonly opened: Promise<Failure | undefined>;
  head: ReplyHead | undefined;
  sent = false;
  /** Set if a limit or a budget refused it. */
  denial: Denial | undefined;
  /** The request's fields that this target does not get. */
  dropped: readonly string[] = [];
  /** Once it has ended, if its price is known. */
  cost: PicoUsd | undefined;

  readonly #call: Call;
  readonly #stream: boolean;
  readonly #metered: boolean;
  readonly #meter: Meter;
  readonly #watchdog: Watchdog;
  /** Resolves `opened`, and later the promise of `deliver`. */
  #announce: (failure: Failure | undefined) => void;
  #hold: Hold | undefined;
  #entry: { readonly index: number; readonly record: AttemptRecord } | undefined;
  #reader: AnswerReader | undefined;
  #hangUp: (() => void) | undefined;
  #firstOutputAtMs: number | undefined;
  #patient = false;
  #stopped = false;
  /** What has come, until `deliver` passes it on. */
  #heldBack: Frame[] | undefined = [];
  #heldBackBytes = 0;
  #answer: WholeAnswer | undefined;
  #ending: { readonly failure: Failure | undefined } | undefined;

  constructor(call: Call, leg: Leg, request: ClientRequest, edits: Edits) {
    const { promise, resolve } = Promise.withResolvers<Failure | undefined>();
    this.opened = promise;
    this.#announce = resolve;
    this.leg = leg;
    this.#call = call;
    this.#stream = request.stream;
    this.#metered = request.operation !== "count-tokens";
    this.#meter = new Meter(request.facts.inputTokens, request.facts.choices);
    this.#watchdog = new Watchdog(call.gateway.clock);
    this.#send(request, edits).catch((thrown: unknown) => this.#crash(thrown));
  }

  get tryOthers(): boolean | undefined {
    return this.denial?.tryOthers;
  }

  get denied(): boolean {
    return this.denial !== undefined;
  }

  get continuable(): string | undefined {
    return this.#call.outlet.continuable;
  }

  async #send(request: ClientRequest, edits: Edits): Promise<void> {
    const { tab, books, carrier, outlet } = this.#call;
    const { target, endpoint, timeouts } = this.leg;
    const translation = translate(request, target, edits);

    if (this.#metered) {
      const { inputTokens, choices, serviceTier } = request.facts;
      const cap = request.operation === "embed" ? 0 : translation.maxOutputTokens;
      const outputTokens = cap === undefined ? undefined : cap * choices;
      const hold = await tab.hold({
        target,
        inputTokens,
        outputTokens,
        choices,
        stream: this.#stream,
        serviceTier,
        model: books.facts.downgradedTo,
      });
      if (!hold.granted) return this.#deny(hold);
      if (this.#ending) return hold.settle(NO_USAGE, 0n);
      this.#hold = hold;
    } else {
      const refusal = await tab.admit();
      if (refusal) return this.#deny({ granted: false, failure: refusal, tryOthers: false });
    }

    const requests = await translation.requests(endpoint);
    if (this.#ending) return;
    const journalled = await this.#journal();
    if (this.#ending) return;
    if (!journalled && tab.blocking) return this.#deny({ granted: false, failure: UNRECORDED, tryOthers: false });

    this.sent = true;
    this.dropped = translation.dropped;
    this.#reader = translation.reader;
    outlet.expect(this);
    this.#watchdog.watch(timeouts.firstTokenMs, this.#timeOut);
    const [first] = requests;
    this.#hangUp =
      this.#stream && first
        ? receiveStream(carrier, first, translation.reader, this)
        : receiveWhole(carrier, requests, translation.reader, this);
  }

  /** Records the estimate that will stand if this worker dies. */
  #journal(): Promise<boolean> {
    const { books } = this.#call;
    const { target, purpose } = this.leg;
    const record: AttemptRecord = {
      provider: target.provider.name,
      model: target.model,
      region: target.settings.region ?? target.provider.settings.region,
      role: purpose,
      outcome: "pending",
      sentAfterMs: books.elapsedMs,
    };
    const estimate = this.#metered ? charge(this.#meter.read(), target.tariff, books.facts.startedAtMs) : undefined;
    const { index, journalled } = books.openAttempt({ ...record, ...estimate });
    this.#entry = { index, record };
    return journalled;
  }

  onHead(head: ReplyHead): void {
    this.head = head;
  }

  onFrames(frames: readonly Frame[]): void {
    if (this.#ending) return;
    try {
      this.#read(frames);
    } catch (thrown) {
      this.#crash(thrown);
    }
  }

  #read(frames: readonly Frame[]): void {
    let hasOutput = false;
    let finished = false;
    let broken: Failure | undefined;
    for (const { events } of frames) {
      for (const event of events) {
        this.#meter.observe(event);
        hasOutput ||= isOutput(event);
        if (event.type === "finish") finished = true;
        else if (event.type === "failure") broken = event.failure;
        else if (event.type === "working") this.#bePatient();
      }
    }
    const sound = broken ? withoutFailure(frames) : frames;

    if (this.#heldBack) this.#holdBack(this.#heldBack, sound);
    else if (finished) this.#call.outlet.end(sound);
    else this.#call.outlet.write(sound);

    if (hasOutput && this.#firstOutputAtMs === undefined) this.#open();
    else if (this.#stopped ? hasOutput : this.#patient) this.#watchdog.feed();

    if (finished || broken) this.#end(broken);
    else if (hasOutput) void this.#hold?.grow(this.#meter.outputSoFar)?.then(this.#stopIfRefused);
  }

  #holdBack(heldBack: Frame[], frames: readonly Frame[]): void {
    for (const frame of frames) {
      heldBack.push(frame);
      if (!frame.events.some(isOutput)) this.#heldBackBytes += (frame.bytes?.length ?? 0) + FRAME_OVERHEAD_BYTES;
    }
    if (this.#heldBackBytes <= MAX_PREAMBLE_BYTES) return;
    this.#end(failure("malformed", `${this.leg.target.id} sent over ${MAX_PREAMBLE_BYTES} bytes without any output.`));
  }

  onStopped(conclude: () => void): void {
    if (this.#ending) return;
    this.#stopped = true;
    this.#watchdog.watch(Math.min(TAIL_MS, this.leg.timeouts.idleMs), conclude);
  }

  onDrained(): void {
    this.#watchdog.stop();
  }

  onWhole(answer: WholeAnswer): void {
    if (this.#ending) return;
    for (const event of answer.events) this.#meter.observe(event);
    const last = answer.events.at(-1);
    if (last?.type === "failure") return this.#end(last.failure);
    this.#answer = answer;
    this.#firstOutputAtMs = this.#call.books.elapsedMs;
    this.#end(undefined);
  }

  onFailure(reason: Failure, answered: readonly WholeReply[] = []): void {
    if (answered.length > 0) for (const event of this.#reader?.whole(answered).events ?? []) this.#meter.observe(event);
    this.#end(reason);
  }

  #open(): void {
    if (this.#ending) return;
    this.#firstOutputAtMs = this.#call.books.elapsedMs;
    this.#bePatient();
    this.#announce(undefined);
  }

  /** The model has shown that it is at work, so from now on only silence times out. */
  #bePatient(): void {
    if (!this.#patient) this.#watchdog.watch(this.leg.timeouts.idleMs, this.#timeOut);
    this.#patient = true;
  }

  deliver(): Promise<Failure | undefined> {
    const { outlet } = this.#call;
    const heldBack = this.#heldBack ?? [];
    this.#heldBack = undefined;
    outlet.begin(this);
    if (this.#answer) outlet.whole(this.#answer);
    else if (this.#ending && !this.#ending.failure) outlet.end(heldBack);
    else outlet.write(heldBack);
    if (this.#ending) return Promise.resolve(this.#ending.failure);
    return new Promise((resolve) => {
      this.#announce = resolve;
    });
  }

  cancel(reason: Failure): void {
    this.#end(reason);
  }

  readonly #timeOut = (): void => {
    const { target, timeouts } = this.leg;
    // Inline, Envoy stops reading from the provider when the client stops reading, and we cannot tell which it was.
    if (this.#call.carry === "inline" && !this.#heldBack) {
      const message = `${target.id} stalled for ${timeouts.idleMs} ms in mid-answer, or the client stopped reading.`;
      return this.#end(failure("timeout", message, { code: "stream_stalled" }));
    }
    const complaint = !this.#patient
      ? `gave no ${this.#stream ? "output" : "answer"} within ${timeouts.firstTokenMs} ms`
      : `stalled for ${timeouts.idleMs} ms in the middle of its answer`;
    this.#end(failure("timeout", `${target.id} ${complaint}.`));
  };

  readonly #stopIfRefused = (refusal: Failure | undefined): void => {
    if (refusal) this.#deny({ granted: false, failure: refusal, tryOthers: false });
  };

  #deny(denial: Denial): void {
    this.denial = denial;
    this.#end(denial.failure);
  }

  #crash(thrown: unknown): void {
    this.#end(failureOf(thrown, this.#call.gateway.log, this.#call.books.facts.id));
  }

  #end(reason: Failure | undefined): void {
    if (this.#ending) return;
    this.#ending = { failure: reason };
    this.#watchdog.stop();
    if (reason) this.#hangUp?.();
    else if (this.#stream && this.#hangUp) this.#watchdog.watch(LINGER_MS, this.#hangUp);
    this.#settle(reason);
    this.#announce(reason);
  }

  #settle(reason: Failure | undefined): void {
    const { books } = this.#call;
    const { target } = this.leg;
    const { head } = this;
    const billed = this.sent && this.#metered && isBilled({ failure: reason, head, stream: this.#stream }, this.#meter);
    const charged = billed ? charge(this.#meter.read(), target.tariff, books.facts.startedAtMs) : undefined;
    this.cost = charged?.cost;
    this.#hold?.settle(charged?.usage ?? NO_USAGE, charged ? charged.cost : 0n);
    if (!this.sent && reason) books.noteDropped(target.id, reason.message);
    if (!this.#entry) return;

    const { index, record } = this.#entry;
    const sentAfterMs = record.sentAfterMs ?? 0;
    books.closeAttempt(index, {
      ...record,
      ...charged,
      outcome: reason?.code === "outraced" ? "outraced" : (reason?.kind ?? "ok"),
      held: this.#hold?.held(),
      status: head?.status,
      providerRequestId: head && this.#reader?.requestId(head),
      firstOutputMs: this.#firstOutputAtMs === undefined ? undefined : this.#firstOutputAtMs - sentAfterMs,
      durationMs: books.elapsedMs - sentAfterMs,
    });
  }
}

/** The failure is for the caller of `deliver` to report, or to get round. */
function withoutFailure(frames: readonly Frame[]): Frame[] {
  return frames.map((frame) => {
    const events = frame.events.filter((event) => event.type !== "failure");
    return events.length === frame.events.length ? frame : { events };
  });
}

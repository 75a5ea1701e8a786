import type { Clock, Timer } from "../base/clock.ts";
import type { DialectName } from "../canonical/dialect-name.ts";
import type { Failure } from "../canonical/failure.ts";
import type { Frame, StreamWriter } from "../dialects/contract.ts";
import { errorReply } from "../dialects/index.ts";
import type { Tab } from "../quota/contract.ts";
import type { ReplyHead, WholeReply } from "../wire/http.ts";
import type { Books } from "./books.ts";
import type { Exchange } from "./exchange.ts";
import { type Aim, type Occasion, replyHeaders } from "./reply-headers.ts";

/** Node's timers can fire a little before the monotonic clock agrees. */
const TIMER_SLACK_MS = 2;

/** The way back to one client, in its dialect. Whatever happens, the client sees one beginning and one ending. */
export class Reply {
  readonly #exchange: Exchange;
  readonly #dialect: DialectName;
  readonly #clock: Clock;
  readonly #books: Books;
  #tab: Tab | undefined;
  #aim: Aim | undefined;
  #writer: StreamWriter | undefined;
  #state: "unbegun" | "streaming" | "ended" = "unbegun";
  #keepAlive: Timer | undefined;
  #lastWriteAt = 0;

  constructor(exchange: Exchange, dialect: DialectName, books: Books, clock: Clock) {
    this.#exchange = exchange;
    this.#dialect = dialect;
    this.#clock = clock;
    this.#books = books;
  }

  reportLimitsOf(tab: Tab): void {
    this.#tab = tab;
  }

  aimAt(targetId: string, dropped: readonly string[], head?: ReplyHead): void {
    this.#aim = { targetId, dropped, head };
  }

  streamWith(writer: StreamWriter): void {
    this.#writer = writer;
  }

  /**
   * From now on the client of a stream hears something at least this often, so that neither it nor a load balancer
   * gives up on a model that is thinking. The first keep-alive sends the headers, and with them the status.
   */
  keepAliveEvery(intervalMs: number): void {
    const writer = this.#writer;
    if (!writer || this.#keepAlive || this.#state === "ended") return;
    const check = (): void => {
      if (this.#clock.monotonic() - this.#lastWriteAt >= intervalMs - TIMER_SLACK_MS) {
        this.#begin(writer, "early");
        this.#send(writer, writer.keepAlive());
        this.#lastWriteAt = this.#clock.monotonic();
      }
      this.#keepAlive = this.#clock.after(this.#lastWriteAt + intervalMs - this.#clock.monotonic(), check);
    };
    this.#lastWriteAt = this.#clock.monotonic();
    this.#keepAlive = this.#clock.after(intervalMs, check);
  }

  write(frames: readonly Frame[]): void {
    if (this.#writer) this.#send(this.#writer, this.#writer.write(frames));
  }

  /** Ends a stream with its last frames. */
  end(frames: readonly Frame[]): void {
    if (!this.#writer || this.#state === "ended") return;
    this.#begin(this.#writer, "stream");
    this.#exchange.end(this.#writer.write(frames));
    this.#close();
  }

  whole(reply: WholeReply): void {
    if (this.#state !== "unbegun") return;
    this.#exchange.respond({ ...reply, headers: { ...reply.headers, ...this.#headers("whole") } });
    this.#close();
  }

  /** An error reply while that is possible, then an error event, and for plain audio a reset. Returns the status. */
  fail(failure: Failure): number {
    if (this.#state === "unbegun") {
      const reply = errorReply(this.#dialect, failure);
      this.whole(reply);
      return reply.status;
    }
    if (this.#state === "streaming") {
      const event = this.#writer?.fail(failure);
      if (event?.length) this.#exchange.end(event);
      else this.#exchange.abort();
    }
    this.#close();
    return failure.status;
  }

  #send(writer: StreamWriter, bytes: Buffer): void {
    if (this.#state === "ended" || bytes.length === 0) return;
    this.#begin(writer, "stream");
    this.#exchange.write(bytes);
    this.#lastWriteAt = this.#clock.monotonic();
  }

  #begin({ head }: StreamWriter, occasion: Occasion): void {
    if (this.#state !== "unbegun") return;
    this.#state = "streaming";
    this.#exchange.begin({ status: head.status, headers: { ...head.headers, ...this.#headers(occasion) } });
  }

  #headers(occasion: Occasion): Record<string, string> {
    return replyHeaders({ books: this.#books, dialect: this.#dialect, tab: this.#tab, aim: this.#aim }, occasion);
  }

  #close(): void {
    this.#state = "ended";
    this.#keepAlive?.cancel();
  }
}

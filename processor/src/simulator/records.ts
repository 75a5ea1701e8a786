import type { Headers } from "./api.ts";
import type { Tokens } from "./behaviour.ts";
import type { Outcome } from "./delivery.ts";

export interface SeenRequest {
  /** The simulator's own id, which it sends in the vendor's request id header. */
  readonly id: string;
  /** The endpoint, such as `chat`, `responses`, `messages`, `gemini`, `converse` or `embeddings`. */
  readonly api: string;
  readonly method: string;
  /** With the query. */
  readonly path: string;
  readonly headers: Headers;
  readonly bytes: Buffer;
  readonly body: unknown;
  readonly model?: string;
  readonly stream: boolean;
  /** The last thing that the user said. */
  readonly prompt: string;
  /** Why the request was not legal. */
  readonly refusal?: string;
  /** `broken` is by a scripted fault, `cancelled` by the caller. */
  state: "open" | Outcome;
}

/** A line is opened when a 200 is sent, and its output grows as the answer leaves. */
export interface BillLine {
  readonly id: string;
  readonly model: string;
  /** The start of the prompt, by which a test can tell its calls apart. */
  readonly prompt: string;
  tokens: Tokens;
  completed: boolean;
}

const MAX_REQUESTS = 5000;
const MAX_REQUEST_BYTES = 128 * 2 ** 20;
const MAX_BILL_LINES = 500_000;

/** The latest requests and bill lines. The oldest make room. */
export class Records {
  readonly requests: SeenRequest[] = [];
  readonly bill: BillLine[] = [];
  received = 0;
  cancelled = 0;
  open = 0;
  #bytes = 0;

  begin(request: SeenRequest): void {
    this.received++;
    this.open++;
    this.requests.push(request);
    this.#bytes += request.bytes.length;
    while (this.requests.length > MAX_REQUESTS || this.#bytes > MAX_REQUEST_BYTES) {
      this.#bytes -= this.requests.shift()?.bytes.length ?? 0;
    }
  }

  finish(request: SeenRequest, outcome: Outcome): void {
    request.state = outcome;
    this.open--;
    if (outcome === "cancelled") this.cancelled++;
  }

  charge(line: BillLine): void {
    if (this.bill.length >= MAX_BILL_LINES) this.bill.splice(0, MAX_BILL_LINES / 10);
    this.bill.push(line);
  }

  clear(): void {
    this.requests.length = this.bill.length = 0;
    this.received = this.cancelled = this.#bytes = 0;
  }
}

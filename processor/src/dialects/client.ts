import { Assembler, type Block, type BlockListener, fold, type GrowingBlock } from "../canonical/answer.ts";
import type { DialectName } from "../canonical/dialect-name.ts";
import type { StreamEvent } from "../canonical/events.ts";
import type { Failure } from "../canonical/failure.ts";
import type { ReplyHead, WholeReply } from "../wire/http.ts";
import type { AnswerWriter, Progress } from "./codec.ts";
import { CODECS } from "./codecs.ts";
import type { ClientRequest, Frame, StreamWriter } from "./contract.ts";
import { originalIn } from "./shared/errors.ts";
import { jsonReply } from "./shared/writing.ts";

/** SDKs sleep for as long as they are told. */
const MAX_RETRY_AFTER_MS = 60_000;
const NOTHING = Buffer.alloc(0);

export function errorReply(dialect: DialectName, failure: Failure): WholeReply {
  const { status, headers, body } = CODECS[dialect].client.error(failure);
  const { retryAfterMs = Number.POSITIVE_INFINITY } = failure;
  const reply = jsonReply(originalIn(dialect, failure) ?? body);
  const wait = retryAfterMs <= MAX_RETRY_AFTER_MS && { "retry-after": String(Math.ceil(retryAfterMs / 1000)) };
  const final = (failure.final || failure.kind === "budget-spent") && { "x-should-retry": "false" };
  return { status, headers: { ...reply.headers, ...headers, ...wait, ...final }, body: reply.body };
}

/** The unstreamed reply for an answer's events, which end with a `finish`. */
export function wholeReply(request: ClientRequest, events: readonly StreamEvent[]): WholeReply {
  return writeWhole(CODECS[request.dialect].client.answerWriter(request), events);
}

export function writeWhole(writer: AnswerWriter, events: readonly StreamEvent[]): WholeReply {
  const answer = fold(events);
  if (!answer.stop) throw new Error("An answer that did not finish has no reply");
  return jsonReply(writer.whole(answer, answer.stop));
}

export function countReply({ dialect }: Pick<ClientRequest, "dialect">, tokens: number): WholeReply {
  return jsonReply(CODECS[dialect].client.count(tokens));
}

export function streamWriter(request: ClientRequest): StreamWriter {
  return new ClientStream(CODECS[request.dialect].client.answerWriter(request));
}

/** Starts once, keeps blocks in single file, and ends once. The dialect supplies only the words. */
class ClientStream implements StreamWriter, BlockListener, Progress {
  readonly head: ReplyHead;
  readonly #writer: AnswerWriter;
  readonly #assembler = new Assembler(this);
  readonly answer = this.#assembler.answer;
  started = false;
  relayedFrames = 0;
  #ended = false;
  #text = "";

  constructor(writer: AnswerWriter) {
    this.#writer = writer;
    this.head = { status: 200, headers: { "content-type": writer.contentType, "cache-control": "no-cache" } };
  }

  write(frames: readonly Frame[]): Buffer {
    const pieces: Buffer[] = [];
    for (const { events, bytes } of frames) {
      if (this.#ended) break;
      if (!bytes) {
        for (const event of events) this.#word(event);
        continue;
      }
      if (this.#text) pieces.push(this.#flush());
      pieces.push(bytes);
      this.relayedFrames++;
      for (const event of events) this.#note(event);
    }
    if (this.#text) pieces.push(this.#flush());
    return pieces.length > 1 ? Buffer.concat(pieces) : (pieces[0] ?? NOTHING);
  }

  fail(failure: Failure): Buffer {
    this.#word({ type: "failure", failure });
    return this.#flush();
  }

  keepAlive(): Buffer {
    if (!this.#ended) this.#text += this.#writer.keepAlive(this);
    return this.#flush();
  }

  open(block: Block): void {
    this.#start();
    this.#text += this.#writer.open(block);
  }

  grow(block: GrowingBlock, text: string): void {
    this.#text += this.#writer.grow(block, text);
  }

  close(block: Block): void {
    this.#text += this.#writer.close(block);
  }

  #word(event: StreamEvent): void {
    if (this.#ended) return;
    this.#assembler.add(event);
    if (event.type === "failure") {
      this.#text += this.#writer.fail(event.failure, this);
      this.#ended = true;
    } else if (event.type === "finish") {
      this.#start();
      this.#text += this.#writer.finish(this.answer, event);
      this.#ended = true;
    }
  }

  /** The provider's own frame said this already. */
  #note(event: StreamEvent): void {
    if (event.type === "start") {
      this.#assembler.add(event);
      this.started = true;
    } else if (event.type === "finish" || event.type === "failure") this.#ended = true;
  }

  #start(): void {
    if (!this.started) this.#text += this.#writer.start(this.answer);
    this.started = true;
  }

  #flush(): Buffer {
    const bytes = Buffer.from(this.#text, this.#writer.encoding);
    this.#text = "";
    return bytes;
  }
}

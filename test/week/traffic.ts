import { setTimeout as pause } from "node:timers/promises";

export interface Answer {
  /** Zero if the connection failed, or a stream did not end as it should. */
  readonly status: number;
  readonly servedBy?: string | null;
  readonly id?: string | null;
  readonly text: string;
}

export async function ask(
  url: string,
  key: string,
  stream = false,
  content: string = crypto.randomUUID(),
): Promise<Answer> {
  try {
    const reply = await fetch(`${url}/v1/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      // Each call is a conversation of its own, so that a weighted model spreads them.
      body: JSON.stringify({
        model: "chat",
        stream,
        max_tokens: 20,
        messages: [{ role: "user", content }],
      }),
    });
    const text = await reply.text();
    const status = reply.ok && stream && !text.endsWith("data: [DONE]\n\n") ? 0 : reply.status;
    return {
      status,
      text,
      servedBy: reply.headers.get("x-gateway-served-by"),
      id: reply.headers.get("x-gateway-request-id"),
    };
  } catch (error) {
    return { status: 0, text: String(error) };
  }
}

/** Calls each replica without end, streamed and not, with whichever keys should be valid at the time. */
export class Traffic {
  readonly answers: Answer[] = [];
  readonly keys = new Set<string>();
  readonly #callers = new Map<string, { stopped: boolean; done: Promise<unknown> }>();
  readonly #open = new Set<Promise<unknown>>();

  join(url: string) {
    const caller = { stopped: false, done: Promise.resolve() as Promise<unknown> };
    const keepCalling = async (stream: boolean) => {
      for (let turn = 0; !caller.stopped; turn++) {
        const answer = ask(url, [...this.keys][turn % this.keys.size], stream);
        this.#open.add(answer);
        this.answers.push(await answer);
        this.#open.delete(answer);
        await pause(40);
      }
    };
    caller.done = Promise.all([keepCalling(false), keepCalling(true)]);
    this.#callers.set(url, caller);
  }

  /** As a load balancer does before a replica restarts. */
  async leave(url: string) {
    const caller = this.#callers.get(url);
    if (caller) caller.stopped = true;
    await caller?.done;
  }

  async retire(key: string) {
    this.keys.delete(key);
    await Promise.all(this.#open);
  }

  /** The next `count` answers to calls that have not begun yet. */
  async next(count: number) {
    await Promise.all(this.#open);
    const start = this.answers.length;
    while (this.answers.length < start + count) await pause(20);
    return this.answers.slice(start, start + count);
  }

  get failures() {
    return this.answers.filter(({ status }) => status !== 200);
  }

  async stop() {
    await Promise.all([...this.#callers.keys()].map((url) => this.leave(url)));
  }
}

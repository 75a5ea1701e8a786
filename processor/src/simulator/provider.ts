import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import type { Account } from "./account.ts";
import { type ApiRequest, type Headers, type Job, Refusal, type Route } from "./api.ts";
import type { Behaviour, Problem, Tokens } from "./behaviour.ts";
import type { Connection } from "./connection.ts";
import { deliver, type Parcel, type Progress } from "./delivery.ts";
import { Packer } from "./parcel.ts";
import { Records, type SeenRequest } from "./records.ts";
import { findRoute } from "./routes.ts";
import { parseJson } from "./shape.ts";

export type Script = Behaviour | ((request: SeenRequest) => Behaviour | undefined);

export interface Arrival {
  readonly method: string;
  readonly url: string;
  readonly headers: Headers;
  /** Undefined if the body was over the limit. */
  readonly bytes: Buffer | undefined;
}

interface Plan {
  readonly parcel: Parcel;
  readonly behaviour: Behaviour;
  readonly tokens?: Tokens;
}

const BILLED_PROMPT_BYTES = 100;
const UNBILLED: Progress = { headSent() {}, frameSent() {} };

/** The path of a request: route, check, consult the script, deliver, bill. */
export class Provider {
  readonly records = new Records();
  readonly queue: Script[] = [];
  standing: Script = {};
  readonly #account: Account;
  readonly #clock: Clock;
  #sequence = 0;

  constructor(account: Account, clock: Clock) {
    this.#account = account;
    this.#clock = clock;
  }

  async serve({ method, url, headers, bytes: arrived }: Arrival, connection: Connection): Promise<void> {
    const account = this.#account;
    const id = `req_${account.name}${String(++this.#sequence).padStart(8, "0")}`;
    const [path = "", search] = url.split("?", 2);
    const { route, params } = findRoute(method, path, headers);
    const bytes = arrived ?? Buffer.alloc(0);
    const common = { id, method, headers, bytes, body: parseJson(bytes.toString()) };
    const request = { ...common, vendor: route.vendor.name, path, query: new URLSearchParams(search), params, account };

    const verdict = arrived ? check(route, request) : { status: 413, message: "The request is too large." };
    const job = "reply" in verdict ? verdict : undefined;
    const seen: SeenRequest = {
      ...common,
      api: route.api,
      path: url,
      model: job?.model,
      stream: job?.stream ?? false,
      prompt: job?.prompt ?? "",
      refusal: "status" in verdict ? verdict.message : undefined,
      state: "open",
    };
    this.records.begin(seen);

    const { parcel, behaviour, tokens } = this.#plan(verdict, seen, new Packer(route.vendor, id));
    const progress = tokens ? this.#meter(seen, tokens, parcel) : UNBILLED;
    this.records.finish(seen, await deliver(connection, parcel, behaviour, this.#clock, progress));
  }

  #plan(verdict: Job | Problem, seen: SeenRequest, packer: Packer): Plan {
    if ("status" in verdict) return { parcel: packer.error(verdict), behaviour: {} };
    try {
      const script = this.queue.shift() ?? this.standing;
      const behaviour = (typeof script === "function" ? script(seen) : script) ?? {};
      if (behaviour.error) return { parcel: packer.error(behaviour.error), behaviour };
      const reply = verdict.reply(behaviour);
      if (behaviour.raw) return { parcel: packer.raw(behaviour.raw, reply), behaviour };
      return { parcel: packer.reply(reply), behaviour, tokens: reply.tokens };
    } catch (error) {
      return { parcel: packer.error(problemOf(error)), behaviour: {} };
    }
  }

  #meter({ id, model = "", prompt }: SeenRequest, tokens: Tokens, { frames }: Parcel): Progress {
    // A slice of a string would keep the whole prompt in memory.
    const start = Buffer.from(prompt.slice(0, BILLED_PROMPT_BYTES)).toString();
    const line = { id, model, prompt: start, tokens: { ...tokens, output: 0, reasoning: 0 }, completed: false };
    const pieces = frames.filter((frame) => frame.role === "output").length;
    let sent = 0;
    return {
      headSent: () => this.records.charge(line),
      frameSent({ role }) {
        if (role === "structure") return;
        line.completed = role === "finish";
        line.tokens.output = line.completed ? tokens.output : Math.floor((tokens.output * ++sent) / pieces);
        line.tokens.reasoning = Math.min(tokens.reasoning, line.tokens.output);
      },
    };
  }
}

function check(route: Route, request: ApiRequest): Job | Problem {
  try {
    route.vendor.authenticate(request);
    const job = route.accept(request);
    const { models } = request.account.options;
    return models && job.model && !models.includes(job.model) ? route.vendor.unknownModel(job.model) : job;
  } catch (error) {
    return problemOf(error);
  }
}

function problemOf(error: unknown): Problem {
  return error instanceof Refusal ? error.problem : { status: 500, message: `Simulator fault: ${messageOf(error)}` };
}

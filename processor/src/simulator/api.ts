import type { Account } from "./account.ts";
import type { Behaviour, Problem, Tokens } from "./behaviour.ts";

export type Headers = Readonly<Record<string, string | undefined>>;

/** What the endpoints of one vendor have in common. */
export interface Vendor {
  readonly name: string;
  readonly requestIdHeader: string;
  /** Throws a refusal unless the request carries one of the account's credentials. */
  authenticate(request: ApiRequest): void;
  unknownModel(model: string): Problem;
  errorBody(problem: Problem, requestId: string): object;
  errorHeaders?(problem: Problem): Record<string, string>;
}

export interface Route {
  readonly api: string;
  readonly vendor: Vendor;
  /** Matches `METHOD /path`. Its named groups become the request's `params`. */
  readonly pattern: RegExp;
  /** Throws a refusal where the real API would refuse. */
  accept(request: ApiRequest): Job;
}

export interface ApiRequest {
  readonly id: string;
  readonly vendor: string;
  readonly method: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly params: Readonly<Record<string, string | undefined>>;
  readonly headers: Headers;
  readonly bytes: Buffer;
  /** The parsed JSON, or undefined if the body is not JSON. */
  readonly body: unknown;
  readonly account: Account;
}

/** An accepted request. */
export interface Job {
  readonly model: string;
  readonly stream?: boolean;
  readonly prompt?: string;
  reply(behaviour: Behaviour): Reply;
}

export interface Frame {
  /** `finish` carries the stop reason; `structure` is whatever neither it nor `output` covers. */
  readonly role: "structure" | "output" | "finish";
  readonly data: string | Buffer;
}

export interface StreamFormat {
  readonly contentType: string;
  readonly garbage: string | Buffer;
  failure(problem: Problem, framesSent: number): string | Buffer;
}

export type Reply = {
  readonly headers?: Readonly<Record<string, string>>;
  /** Absent if the request is free. */
  readonly tokens?: Tokens;
} & ({ readonly body: string | Buffer } | { readonly frames: readonly Frame[]; readonly format: StreamFormat });

export class Refusal extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.message);
    this.problem = problem;
  }
}

export function refuse(message: string, details: Partial<Problem> = {}): never {
  throw new Refusal({ status: 400, message, ...details });
}

export function bearerOf(headers: Headers): string | undefined {
  return /^Bearer (.+)$/i.exec(headers.authorization ?? "")?.[1];
}

/** A job that costs nothing and has one possible reply. */
export function freeJob(model: string, body: object): Job {
  return { model, reply: () => ({ body: JSON.stringify(body) }) };
}

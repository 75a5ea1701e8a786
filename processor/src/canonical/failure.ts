import type { DialectName } from "./dialect-name.ts";

/** Every way a call or an attempt can fail, with the status it has unless a provider gave another. */
const STATUS = {
  "invalid-request": 400,
  /** A valid request that the target cannot honour. */
  unsupported: 400,
  "context-length": 400,
  "content-filter": 400,
  unauthenticated: 401,
  forbidden: 403,
  /** The gateway's own rules refuse the call. Each dialect shows the status that stops its clients from retrying. */
  policy: 403,
  "not-found": 404,
  "method-not-allowed": 405,
  conflict: 409,
  "too-large": 413,
  "upgrade-required": 426,
  "rate-limited": 429,
  "budget-spent": 429,
  cancelled: 499,
  internal: 500,
  "provider-error": 502,
  connection: 502,
  /** The answer ended before its terminal event. */
  cut: 502,
  malformed: 502,
  /** The provider refused our key, our account has no credit, or it has no access to the model. */
  "credential-rejected": 502,
  "no-credit": 502,
  "access-denied": 502,
  overloaded: 503,
  /** A configured wait for the provider ran out. */
  timeout: 504,
  /** The call's own time ran out. The caller can set it, so it says nothing about the provider. */
  deadline: 504,
} as const;

export type FailureKind = keyof typeof STATUS;

export interface Failure {
  readonly kind: FailureKind;
  readonly status: number;
  /** For the caller: what went wrong and what to do. The gateway's own never holds a secret or a prompt. */
  readonly message: string;
  /** The provider's error code, or a finer one of ours. */
  readonly code?: string;
  /** The request field at fault. */
  readonly param?: string;
  readonly retryAfterMs?: number;
  /** Trying again would not help, or the gateway already has. */
  readonly final?: boolean;
  /** No attempt was made, because every target rests after its provider's failures or limits. */
  readonly resting?: boolean;
  /** The provider's error body. A client of that dialect gets it as it is, since some match on its wording. */
  readonly original?: { readonly dialect: DialectName; readonly body: Buffer };
}

export type FailureDetails = Partial<Omit<Failure, "kind" | "message">>;

export function failure(kind: FailureKind, message: string, details?: FailureDetails): Failure {
  return { kind, message, ...details, status: details?.status ?? STATUS[kind] };
}

/** Carries a failure out of a decoder or encoder, where passing it up by hand would bury the format. */
export class Refusal extends Error {
  override readonly name: string = "Refusal";
  readonly failure: Failure;

  constructor(kind: FailureKind, message: string, details?: FailureDetails) {
    super(message);
    this.failure = failure(kind, message, details);
  }
}

import { hash } from "node:crypto";
import type { Clock } from "../../base/clock.ts";
import type { Log } from "../../base/log.ts";
import type { Secret } from "../../base/secret.ts";
import type { HeaderMap, ProviderRequest } from "../../wire/http.ts";

/** One way of proving to a provider who we are. */
export interface Credential {
  /** The headers to add to a request that is otherwise final. Throws a `Refusal` while there is no credential. */
  headers(request: ProviderRequest): HeaderMap | Promise<HeaderMap>;
  /** The same on every replica. It follows what the operator configured, not the tokens that are made from it. */
  id(): string;
  start?(): Promise<void>;
  close?(): void;
}

/** What a provider's settings offer to make a credential from. */
export interface CredentialSource {
  readonly provider: string;
  readonly apiKey?: Secret;
  readonly credentials?: Secret;
  readonly profile?: string;
  readonly region?: string;
  readonly clock: Clock;
  readonly log: Log;
}

export type Auth = (source: CredentialSource) => Credential;

export function fingerprint(...parts: readonly (string | undefined)[]): string {
  return hash("sha256", JSON.stringify(parts)).slice(0, 16);
}

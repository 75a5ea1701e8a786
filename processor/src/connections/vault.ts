/** Vault's HTTP API, with a token that is kept alive. */
import { z } from "zod";
import type { Clock } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import type { Secret } from "../base/secret.ts";
import { type JsonReply, requestJson } from "./json-request.ts";

export type VaultAuth = { readonly token: Secret } | { readonly mount: string; fields(): Record<string, string> };

export interface VaultOptions {
  readonly url: string;
  readonly namespace?: string;
  readonly caFile?: string;
  readonly auth: VaultAuth;
  readonly clock: Clock;
}

/** Vault answered, and said no. Any other error means that it may be down. */
export class VaultRefusal extends UserError {}

/** When to renew something that is granted for a time. */
export interface Term {
  readonly seconds: number;
  readonly renewable: boolean;
  readonly renewAtMs: number;
  readonly endsAtMs: number;
}

/** Zero seconds is Vault's word for no end. */
export function termOf(seconds: number, renewable: boolean, fromMs: number): Term {
  const lengthMs = seconds * 1000 || Number.POSITIVE_INFINITY;
  return { seconds, renewable, renewAtMs: fromMs + lengthMs / 2, endsAtMs: fromMs + lengthMs };
}

const granted = z.object({
  auth: z.object({ client_token: z.string(), lease_duration: z.number(), renewable: z.boolean() }),
});
const lookedUp = z.object({ data: z.object({ ttl: z.number(), renewable: z.boolean().default(false) }) });

export class Vault {
  /** Rises with each new token. Leases end with the token that took them. */
  tokenVersion = 0;
  readonly #options: VaultOptions;
  #session: { readonly token: string; readonly term: Term } | undefined;
  #opening: Promise<string> | undefined;

  constructor(options: VaultOptions) {
    this.#options = options;
  }

  /** A POST if there is a body. */
  async request<T>(path: string, shape: z.ZodType<T>, body?: object): Promise<T> {
    const token = await this.#token();
    let reply = await this.#send(path, token, body);
    // Vault says 403 both to a dead token and to a live one that lacks a right. Only the first calls for a new one.
    if (
      reply.status === 403 &&
      "mount" in this.#options.auth &&
      (await this.#send("auth/token/lookup-self", token)).status === 403
    ) {
      if (this.#session?.token === token) this.#session = undefined;
      reply = await this.#send(path, await this.#token(), body);
    }
    return answerIn(reply, path, shape);
  }

  /** Renews or replaces a token that is half spent, and otherwise does nothing. */
  async keepAlive(): Promise<void> {
    if (this.#session) await this.#token();
  }

  async #token(): Promise<string> {
    const { auth, clock } = this.#options;
    if ("token" in auth && auth.token.reveal() !== this.#session?.token) this.#session = undefined;
    if (this.#session && clock.monotonic() < this.#session.term.renewAtMs) return this.#session.token;
    return (this.#opening ??= this.#open().finally(() => (this.#opening = undefined)));
  }

  async #open(): Promise<string> {
    const { auth, clock } = this.#options;
    const [old, nowMs] = [this.#session, clock.monotonic()];
    const keep = (token: string, seconds: number, renewable: boolean): string => {
      if (token !== old?.token) this.tokenVersion++;
      this.#session = { token, term: termOf(seconds, renewable, nowMs) };
      return token;
    };

    if (old?.term.renewable) {
      const reply = await this.#send("auth/token/renew-self", old.token, {});
      const renewed =
        reply.status >= 400 && reply.status < 429 ? undefined : answerIn(reply, "auth/token/renew-self", granted).auth;
      // A shorter term means that the token is near its maximum age.
      if (renewed && ("token" in auth || renewed.lease_duration >= old.term.seconds)) {
        return keep(old.token, renewed.lease_duration, renewed.renewable);
      }
    }
    if ("token" in auth) {
      const token = auth.token.reveal();
      const reply = await this.#send("auth/token/lookup-self", token);
      // A token may be allowed its secrets, and not to see itself.
      const { ttl = 0, renewable = false } =
        reply.status === 403 ? {} : answerIn(reply, "auth/token/lookup-self", lookedUp).data;
      return keep(token, ttl, renewable);
    }
    const path = `auth/${auth.mount}/login`;
    const login = answerIn(await this.#send(path, undefined, auth.fields()), path, granted).auth;
    return keep(login.client_token, login.lease_duration, login.renewable);
  }

  #send(path: string, token: string | undefined, body?: object): Promise<JsonReply> {
    const { url, namespace, caFile } = this.#options;
    const headers = { "x-vault-token": token, "x-vault-namespace": namespace, "x-vault-request": "true" };
    const escaped = path.split("/").map(encodeURIComponent).join("/");
    return requestJson(`${url.replace(/\/+$/, "")}/v1/${escaped}`, {
      headers,
      body: body && JSON.stringify(body),
      caFile,
    });
  }
}

const complaint = z.object({ errors: z.array(z.string()) });

function answerIn<T>({ status, json }: JsonReply, path: string, shape: z.ZodType<T>): T {
  const answer = status === 200 ? shape.safeParse(json) : undefined;
  if (answer?.success) return answer.data;
  if (status === 404) throw new VaultRefusal(`Vault has nothing at ${path}`);
  const reason = complaint.safeParse(json).data?.errors.join("; ").replace(/\s+/g, " ").trim().slice(0, 200);
  const message = `Vault answered ${status} at ${path}${reason ? ` (${reason})` : ", with nothing usable"}`;
  throw status >= 400 && status < 429 ? new VaultRefusal(message) : new UserError(message);
}

/** What `sluice login` keeps: one file for each gateway, which only its owner can read. */
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { decodeJwt } from "jose";
import { z } from "zod";
import { type Clock, sleep, systemClock } from "../base/clock.ts";
import { codeOf, messageOf, UserError } from "../base/errors.ts";
import { type LoginOffer, loginOffer } from "./login-offer.ts";
import { discover, type OAuthClient, OAuthError, postForm, requestTokens, type TokenSet } from "./oidc.ts";

const saved = z.object({
  offer: loginOffer,
  token: z.string(),
  refreshToken: z.string().optional(),
  renewAtMs: z.number(),
  expiresAtMs: z.number(),
});
export type SavedLogin = z.output<typeof saved>;

/** Claude Code and Codex each use a token for five minutes before they ask for another. */
const MARGIN_MS = 6 * 60_000;
const STALE_LOCK_MS = 20_000;
const LOCK_POLL_MS = 50;

/** People paste the base URL that their client has, so each way of writing it must name one login. */
export function gatewayUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new UserError("the gateway's address must start with http:// or https://");
  return url.origin + url.pathname.replace(/(\/v1)?\/*$/, "");
}

export async function clientFor({ issuer, clientId }: LoginOffer): Promise<OAuthClient> {
  return { provider: await discover(issuer), clientId };
}

/** A fresh token for this address, or undefined if nobody has signed in to it. */
export function savedToken(url: string): Promise<string | undefined> {
  return new LoginStore(url).freshToken();
}

export class LoginStore {
  readonly url: string;
  readonly #dir: string;
  readonly #path: string;
  readonly #clock: Clock;

  constructor(url: string, env = process.env, clock = systemClock) {
    this.url = gatewayUrl(url);
    this.#dir = join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "sluice", "logins");
    this.#path = join(this.#dir, `${encodeURIComponent(this.url)}.json`);
    this.#clock = clock;
  }

  save(offer: LoginOffer, tokens: TokenSet): SavedLogin {
    const token = (offer.token === "id" ? tokens.id_token : tokens.access_token) ?? "";
    const nowMs = this.#clock.now();
    const lifeMs = lifetimeMs(token, nowMs);
    if (lifeMs === undefined)
      throw new UserError(`the identity provider gave no ${offer.token} token that is a JWT with an expiry`);
    const expiresAtMs = nowMs + lifeMs;
    const login = {
      offer,
      token,
      refreshToken: tokens.refresh_token,
      renewAtMs: expiresAtMs - Math.min(MARGIN_MS, lifeMs / 2),
      expiresAtMs,
    };
    try {
      mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
      writeFileSync(`${this.#path}.${process.pid}`, JSON.stringify(login), { mode: 0o600 });
      renameSync(`${this.#path}.${process.pid}`, this.#path);
    } catch (error) {
      throw new UserError(`cannot write to ${this.#dir} (${codeOf(error)})`);
    }
    return login;
  }

  async freshToken(): Promise<string | undefined> {
    const isDue = (login: SavedLogin | undefined): boolean =>
      login !== undefined && this.#clock.now() >= login.renewAtMs;
    if (!isDue(this.#read())) return this.#read()?.token;
    // A refresh token that is used twice may end the whole login, and several agents can ask at once.
    return this.#locked(async () => {
      const login = this.#read();
      return login && isDue(login) ? this.#renew(login) : login?.token;
    });
  }

  /** Forgets the login, and has the provider revoke it if it can. Returns whether there was one. */
  async remove(): Promise<boolean> {
    const login = this.#read();
    rmSync(this.#path, { force: true });
    if (!login?.refreshToken) return login !== undefined;
    try {
      const client = await clientFor(login.offer);
      if (client.provider.revocation_endpoint)
        await postForm(client, "revocation_endpoint", { token: login.refreshToken }, z.unknown());
      return true;
    } catch (error) {
      throw new UserError(`the login is gone from this machine, but could not be revoked: ${messageOf(error)}`);
    }
  }

  async #renew({ offer, token, refreshToken, expiresAtMs }: SavedLogin): Promise<string> {
    try {
      if (!refreshToken) throw new OAuthError("with no refresh token");
      const tokens = await requestTokens(await clientFor(offer), {
        grant_type: "refresh_token",
        refresh_token: refreshToken,
      });
      return this.save(offer, { ...tokens, refresh_token: tokens.refresh_token ?? refreshToken }).token;
    } catch (error) {
      if (this.#clock.now() < expiresAtMs) return token;
      const cure = error instanceof OAuthError ? `. Run: sluice login ${this.url}` : "";
      throw new UserError(`the login has expired and cannot be renewed: ${messageOf(error)}${cure}`);
    }
  }

  /** A file that is damaged counts as none: signing in again replaces it. */
  #read(): SavedLogin | undefined {
    try {
      return saved.parse(JSON.parse(readFileSync(this.#path, "utf8")));
    } catch {
      return undefined;
    }
  }

  async #locked<T>(work: () => Promise<T>): Promise<T> {
    const lock = `${this.#path}.lock`;
    for (;;) {
      try {
        writeFileSync(lock, "", { flag: "wx" });
        break;
      } catch (error) {
        if (codeOf(error) !== "EEXIST") throw new UserError(`cannot write to ${this.#dir} (${codeOf(error)})`);
      }
      const takenAtMs = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
      if (takenAtMs !== undefined && Math.abs(Date.now() - takenAtMs) > STALE_LOCK_MS) rmSync(lock, { force: true });
      else await sleep(systemClock, LOCK_POLL_MS);
    }
    return work().finally(() => rmSync(lock, { force: true }));
  }
}

function lifetimeMs(token: string, nowMs: number): number | undefined {
  try {
    const { exp } = decodeJwt(token);
    return exp === undefined ? undefined : exp * 1000 - nowMs;
  } catch {
    return undefined;
  }
}

/**
 * The egress CA on disk, under the names of a Kubernetes TLS Secret. `tls.crt` and `tls.key` sign, `ca.crt` is what
 * workloads trust, and `next.key` waits during a rotation.
 */
import { type KeyObject, X509Certificate } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import { readCertificates, readPrivateKey } from "./certificates.ts";
import type { KeyPair } from "./egress-authority.ts";

const SETTING = "egress.ca";

export interface TrustedAuthority {
  readonly certificate: X509Certificate;
  readonly state: "signing" | "next" | "previous";
}

export class CaFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  get trustFile(): string {
    return this.#file("ca.crt");
  }

  /** Its `certificate` has the chain, if the file does. */
  signer(): KeyPair {
    if (!existsSync(this.#file("tls.crt"))) {
      throw new UserError(`There is no egress CA in ${this.path}. Make one: sluice egress ca create.`);
    }
    const chain = readCertificates(SETTING, this.#file("tls.crt"));
    const key = readPrivateKey(SETTING, this.#file("tls.key"));
    if (!chain[0].ca) throw new UserError(`${SETTING}: ${this.#file("tls.crt")} is not a CA's certificate.`);
    if (!chain[0].checkPrivateKey(key))
      throw new UserError(`${SETTING}: tls.key is not the key of tls.crt in ${this.path}.`);
    return { certificate: chain.join(""), key };
  }

  trusted(): TrustedAuthority[] {
    const signing = new X509Certificate(this.signer().certificate);
    const nextKey = this.#nextKey();
    const listed = existsSync(this.trustFile) ? readCertificates(SETTING, this.trustFile) : [];
    const others = listed.filter((certificate) => !certificate.raw.equals(signing.raw));
    return [
      { certificate: signing, state: "signing" },
      ...others.map((certificate): TrustedAuthority => {
        return { certificate, state: nextKey && certificate.checkPrivateKey(nextKey) ? "next" : "previous" };
      }),
    ];
  }

  create(authority: KeyPair): void {
    if (existsSync(this.#file("tls.key"))) {
      throw new UserError(`${this.path} already has a CA, which workloads may trust. Use: sluice egress ca rotate.`);
    }
    mkdirSync(this.path, { recursive: true });
    this.#write("ca.crt", authority.certificate);
    this.#write("tls.crt", authority.certificate);
    this.#write("tls.key", authority.key);
  }

  /** Adds a successor to what workloads trust. The present one goes on signing. */
  rotate(next: KeyPair): void {
    const trusted = this.trusted();
    if (trusted.some(({ state }) => state === "next")) {
      throw new UserError(
        "A rotation has begun. Finish it with: sluice egress ca promote. To drop it, delete next.key.",
      );
    }
    this.#write("next.key", next.key);
    this.#write("ca.crt", [...trusted.map(({ certificate }) => certificate), next.certificate].join(""));
  }

  /** The successor signs from now on. The old key is gone, and its certificate stays trusted. */
  promote(): void {
    // Not through `trusted`, so that a promotion that was interrupted between the two files can be repeated.
    const key = this.#nextKey();
    const next = key && readCertificates(SETTING, this.trustFile).find((each) => each.checkPrivateKey(key));
    if (!next) throw new UserError("There is no next CA to promote. Make one: sluice egress ca rotate.");
    this.#write("tls.crt", next.toString());
    renameSync(this.#file("next.key"), this.#file("tls.key"));
  }

  retire(): void {
    const trusted = this.trusted();
    const kept = trusted.filter(({ state }) => state !== "previous");
    if (kept.length === trusted.length) throw new UserError("There is no previous CA to retire.");
    this.#write("ca.crt", kept.map(({ certificate }) => certificate).join(""));
  }

  #nextKey(): KeyObject | undefined {
    return existsSync(this.#file("next.key")) ? readPrivateKey(SETTING, this.#file("next.key")) : undefined;
  }

  #file(name: string): string {
    return join(this.path, name);
  }

  #write(name: string, content: string | KeyObject): void {
    const draft = this.#file(`.${name}.new`);
    rmSync(draft, { force: true });
    if (typeof content === "string") writeFileSync(draft, content);
    else writeFileSync(draft, content.export({ type: "pkcs8", format: "pem" }), { mode: 0o600 });
    renameSync(draft, this.#file(name));
  }
}

/**
 * The egress CA on disk, under the names of a Kubernetes TLS Secret. `tls.crt` and `tls.key` sign, `ca.crt` is what
 * workloads trust, and `next.crt` and `next.key` wait during a rotation.
 */
import { type KeyObject, X509Certificate } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import { readCertificates, readPrivateKey } from "./certificates.ts";
import type { Authority, KeyPair } from "./egress-authority.ts";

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
    const signer = new X509Certificate(this.signer().certificate);
    const listed = existsSync(this.trustFile) ? readCertificates(SETTING, this.trustFile) : [];
    const roots = listed.map((certificate): TrustedAuthority => {
      if (this.#leadsTo("tls.crt", certificate)) return { certificate, state: "signing" };
      return { certificate, state: this.#leadsTo("next.crt", certificate) ? "next" : "previous" };
    });
    return roots.some(({ state }) => state === "signing")
      ? roots
      : [{ certificate: signer, state: "signing" }, ...roots];
  }

  create(authority: Authority): void {
    if (existsSync(this.#file("tls.key"))) {
      throw new UserError(`${this.path} already has a CA, which workloads may trust. Use: sluice egress ca rotate.`);
    }
    mkdirSync(this.path, { recursive: true });
    this.#write("ca.crt", authority.root);
    this.#write("tls.crt", authority.certificate);
    this.#write("tls.key", authority.key);
  }

  /** Adds a successor to what workloads trust. The present one goes on signing. */
  rotate(next: Authority): void {
    const trusted = this.trusted();
    if (trusted.some(({ state }) => state === "next")) {
      throw new UserError("A rotation has begun. Finish it with: sluice egress ca promote. To drop it, delete next.*.");
    }
    this.#write("ca.crt", [...trusted.map(({ certificate }) => certificate), next.root].join(""));
    this.#write("next.crt", next.certificate);
    this.#write("next.key", next.key);
  }

  /** The successor signs from now on. The old key is gone, and its certificate stays trusted. */
  promote(): void {
    if (!existsSync(this.#file("next.key"))) {
      throw new UserError("There is no next CA to promote. Make one: sluice egress ca rotate.");
    }
    // Gone already if an earlier promotion was interrupted.
    if (existsSync(this.#file("next.crt"))) renameSync(this.#file("next.crt"), this.#file("tls.crt"));
    renameSync(this.#file("next.key"), this.#file("tls.key"));
  }

  retire(): void {
    const trusted = this.trusted();
    const kept = trusted.filter(({ state }) => state !== "previous");
    if (kept.length === trusted.length) throw new UserError("There is no previous CA to retire.");
    this.#write("ca.crt", kept.map(({ certificate }) => certificate).join(""));
  }

  #leadsTo(chainFile: string, root: X509Certificate): boolean {
    const chain = existsSync(this.#file(chainFile)) ? readCertificates(SETTING, this.#file(chainFile)) : [];
    return chain.some((each) => each.raw.equals(root.raw) || each.checkIssued(root));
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

/** Certificates for tests, made with the `openssl` program. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";
import { tempDir } from "./processes.ts";

export interface KeyPair {
  readonly certFile: string;
  readonly keyFile: string;
  readonly cert: string;
  readonly key: string;
}

export interface Authority extends KeyPair {
  /** A certificate for these host names, IP addresses and URIs. */
  issue(...hosts: string[]): KeyPair;
}

function create(name: string, flags: string[]): KeyPair {
  const dir = tempDir();
  const [certFile, keyFile] = [join(dir, "cert.pem"), join(dir, "key.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const files = ["-out", certFile, "-keyout", keyFile];
  execFileSync("openssl", [...request, "-subj", `/CN=${name}`, ...files, ...flags], { stdio: "pipe" });
  return { certFile, keyFile, cert: readFileSync(certFile, "utf8"), key: readFileSync(keyFile, "utf8") };
}

export function createAuthority(name = "Test authority"): Authority {
  const authority = create(name, []);
  return {
    ...authority,
    issue(...hosts) {
      const names = hosts.map((host) => `${isIP(host) ? "IP" : host.includes("://") ? "URI" : "DNS"}:${host}`);
      const extensions = ["-addext", `subjectAltName=${names.join()}`, "-addext", "basicConstraints=CA:FALSE"];
      return create("Test server", ["-CA", authority.certFile, "-CAkey", authority.keyFile, ...extensions]);
    },
  };
}

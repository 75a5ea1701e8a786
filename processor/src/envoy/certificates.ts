/** Envoy's complaints about certificates name neither the file nor the cure, so each is checked here first. */
import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { getCACertificates } from "node:tls";
import { codeOf, messageOf, UserError } from "../base/errors.ts";

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

function read(setting: string, path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new UserError(`${setting}: cannot read ${path} (${codeOf(error) ?? messageOf(error)}).`);
  }
}

export function readCertificates(setting: string, path: string): [X509Certificate, ...X509Certificate[]] {
  const blocks = read(setting, path).match(PEM_CERTIFICATE) ?? [];
  try {
    const [first = "", ...rest] = blocks;
    return [new X509Certificate(first), ...rest.map((pem) => new X509Certificate(pem))];
  } catch {
    throw new UserError(`${setting}: ${path} is not a PEM file of certificates ("-----BEGIN CERTIFICATE-----").`);
  }
}

export function readAuthorities(path: string, setting = "caFile"): string {
  return readCertificates(setting, path).join("");
}

/** The system's authorities, or Node's where it has none, and those that NODE_EXTRA_CA_CERTS names. */
export function systemAuthorities(): string {
  const system = getCACertificates("system");
  const roots = system.length > 0 ? system : getCACertificates("bundled");
  return [...new Set([...roots, ...getCACertificates("extra")])].join("\n");
}

/** PEM certificates, less the `unwanted` ones. */
export function without(unwanted: readonly string[], certificates: string): string {
  const compact = (pem: string): string => pem.replace(/\s/g, "");
  const dropped = new Set(unwanted.map(compact));
  return certificates.replace(PEM_CERTIFICATE, (pem) => (dropped.has(compact(pem)) ? "" : pem));
}

export function readPrivateKey(setting: string, path: string): KeyObject {
  const pem = read(setting, path);
  try {
    return createPrivateKey({ key: pem, passphrase: "" });
  } catch {
    throw new UserError(`${setting}: ${path} is not an unencrypted PEM private key.`);
  }
}

/** Returns the certificate's fingerprint. */
export function checkKeyPair(certFile: string, keyFile: string): string {
  const [certificate] = readCertificates("tls.certFile", certFile);
  const matches = certificate.checkPrivateKey(readPrivateKey("tls.keyFile", keyFile));
  if (!matches) throw new UserError(`tls.keyFile: ${keyFile} is not the key of the first certificate in ${certFile}.`);
  return certificate.fingerprint256;
}

/** Who is at the other end of a connection, or behind the trusted proxy that is. */
import { BlockList, isIP } from "node:net";
import { matchesPattern } from "../base/pattern.ts";
import type { CertificateNames, Peer } from "../wire/http.ts";

export function networkMatcher(networks: readonly string[]): (address: string | undefined) => boolean {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const list = new BlockList();
  for (const network of networks) {
    const [address = "", bits] = network.split("/");
    if (bits === undefined) list.addAddress(address, familyOf(address));
    else list.addSubnet(address, Number(bits), familyOf(address));
  }
  return (address) => address !== undefined && networks.length > 0 && list.check(address, familyOf(address));
}

/** Takes the connection's peer and its x-forwarded-client-cert. */
export type FindClient = (peer: Peer, forwarded: string | undefined) => Peer;

/** A trusted proxy is never the client: neither its certificate nor its address stands in for one that it omits. */
export function clientFinder(trustedProxies: readonly string[]): FindClient {
  const uris = trustedProxies.filter((entry) => entry.includes("://"));
  const isWithin = networkMatcher(trustedProxies.filter((entry) => !uris.includes(entry)));
  const isProxy = ({ uri, address }: Peer): boolean =>
    (uri !== undefined && uris.some((pattern) => matchesPattern(pattern, uri))) || isWithin(address);
  // Each proxy appends the certificate that it saw, so anything before the last stranger's may be its invention.
  return (peer, forwarded = "") =>
    isProxy(peer) ? (parseForwarded(forwarded).findLast((hop) => !isProxy(hop)) ?? {}) : peer;
}

const PAIR = /\s*(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^",;]*))([,;]|$)/gy;

/** One entry for each hop; none if any of it is malformed, since an open quote could swallow what a proxy appended. */
function parseForwarded(header: string): CertificateNames[] {
  const hops: CertificateNames[] = [];
  let fields = new Map<string, string>();
  for (const [, key = "", quoted, plain = "", separator] of header.matchAll(PAIR)) {
    const value = quoted?.replaceAll('\\"', '"') ?? plain;
    if (value !== "" && !fields.has(key.toLowerCase())) fields.set(key.toLowerCase(), value);
    if (separator === ";") continue;
    hops.push({ uri: fields.get("uri"), dns: fields.get("dns"), subject: fields.get("subject") });
    if (separator === "") return hops;
    fields = new Map();
  }
  return [];
}

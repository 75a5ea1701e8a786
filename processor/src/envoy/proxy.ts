import { BlockList, isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { UserError } from "../base/errors.ts";
import { Secret } from "../base/secret.ts";
import type { Endpoint } from "../wire/http.ts";
import type { EnvoyPlan } from "./plan.ts";

export interface Proxy {
  readonly endpoint: Endpoint;
  readonly authorization?: Secret;
  readonly except: readonly string[];
}

const LOOPBACK = ["localhost", "127.0.0.0/8", "::1"];

export function proxyOf({ settings, proxyUrl }: EnvoyPlan): Proxy | undefined {
  if (settings.proxy === undefined) return undefined;
  const text = (proxyUrl?.reveal() ?? settings.proxy.url).trim();
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (url === null || !["http:", "https:"].includes(url.protocol)) {
    throw new UserError("proxy.url must look like http://HOST:PORT or https://USER:PASSWORD@HOST:PORT.");
  }
  const tls = url.protocol === "https:";
  const credentials = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
  return {
    endpoint: { cluster: "proxy", tls, host: url.hostname, port: Number(url.port || (tls ? 443 : 80)) },
    authorization: url.username === "" ? undefined : new Secret(`Basic ${credentials}`),
    // A NO_PROXY value pasted as one entry works too.
    except: [...LOOPBACK, ...settings.proxy.except.flatMap((entry) => entry.toLowerCase().split(/[\s,]+/))],
  };
}

export function isProxied(proxy: Proxy, { host, port }: Endpoint): boolean {
  return !proxy.except.some((entry) => covers(entry.replace(new RegExp(`(?<=^[^:]+|\\]):${port}$`), ""), bare(host)));
}

/** An IPv6 address without its brackets. */
export function bare(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

function covers(entry: string, host: string): boolean {
  if (entry === "*") return true;
  if (isIP(host) === 0) return `.${host.toLowerCase()}`.endsWith(`.${entry.replace(/^\*?\./, "")}`);

  const [family, width] = isIP(host) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, network = "", prefix = width] = /^([^/]+)(?:\/(\d+))?$/.exec(bare(entry)) ?? [];
  if (isIP(network) !== isIP(host) || Number(prefix) > width) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(prefix), family);
  return range.check(host, family);
}

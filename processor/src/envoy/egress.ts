/** The listeners and clusters of transparent egress. Their reasons are in `envoy/egress/`. */
import { isIPv6 } from "node:net";
import { UserError } from "../base/errors.ts";
import type { EgressSettings } from "../config/sections/egress.ts";
import type { Address } from "../config/values.ts";
import { dnsResolver } from "./clusters.ts";
import type { EnvoyFiles } from "./plan.ts";
import { type Config, template, type Values } from "./template.ts";

const IP_MINTTL = { description: "IP_MINTTL", level: 0, name: 21 };
const IPV6_MINHOPCOUNT = { description: "IPV6_MINHOPCOUNT", level: 41, name: 73 };
/** One more than pass-cluster.yaml gives its connections. */
const LEAST_HOPS = 49;

export function egressListeners(
  { listen, hosts, workloads }: EgressSettings,
  files: EnvoyFiles,
  shared: Values,
): Config[] {
  const { redirect, direct, proxy } = listen;
  const resolveFilter = template("egress/resolve-filter", { dnsCache: dnsCache() });
  const originalDestination = template("egress/original-destination");
  const inspector = template("egress/tls-inspector");
  const intercept = ({ port }: Address, originalPort?: number): Config =>
    template("egress/intercept-chain", {
      ...shared,
      hosts,
      port: String(port),
      originalPort,
      resolveFilter,
      routesFile: files.egressWorkloads,
      tls: template("egress/tls", { certificateFile: files.egressCertificate }),
    });
  const listener = (at: Address, listenerFilters: Config[], chains: Config[], options: Config[] = []): Config =>
    template("egress/listener", {
      ...at,
      name: `egress-${at.port}`,
      dualStack: at.host === "::",
      socketOptions: shared.unreadTimeoutOption ? [shared.unreadTimeoutOption, ...options] : options,
      listenerFilters,
      chains,
    });

  const listeners: Config[] = [];
  if (redirect) {
    if (process.platform !== "linux") throw new UserError("egress.listen.redirect needs Linux. Use direct or proxy.");
    const chains = [intercept(redirect, 443), template("egress/pass-chain", shared)];
    const guards = isIPv6(redirect.host) ? [IP_MINTTL, IPV6_MINHOPCOUNT] : [IP_MINTTL];
    const options = guards.map((guard) => ({ ...guard, int_value: LEAST_HOPS }));
    listeners.push(listener(redirect, [originalDestination, inspector], chains, options));
  }
  if (direct) {
    for (const port of [direct.port, ...Object.values(workloads).flatMap(({ port }) => port ?? [])]) {
      const at = { host: direct.host, port };
      listeners.push(listener(at, [inspector], [intercept(at)]));
    }
  }
  if (proxy) {
    const chain = template("egress/proxy-chain", { ...shared, resolveFilter, routesFile: files.egressTunnels });
    const opened = { listenerFilters: [originalDestination, inspector], chain: intercept(proxy) };
    listeners.push(listener(proxy, [], [chain]), template("egress/opened-listener", opened));
  }
  return listeners;
}

export function egressClusters({ listen }: EgressSettings, files: EnvoyFiles, shared: Values): Config[] {
  const named = (name: string, transport?: Config, protocols?: Config): Config =>
    template("egress/named-cluster", {
      ...shared,
      name,
      transport,
      protocols,
      dnsCache: dnsCache(),
      connectionOptions: template("connection-options"),
    });
  const observed = (name: string, negotiatedProtocol: Config | undefined): Config =>
    named(
      name,
      template("egress/observed-tls", { rootsFile: files.egressRoots }),
      template("egress/observed-protocols", {
        negotiatedProtocol,
        plainProtocol: negotiatedProtocol ? undefined : { http_protocol_options: {} },
      }),
    );
  return [
    // The workers again, on connections of their own. Copies that a frozen worker does not read would fill Envoy's
    // buffers and hold their calls up. So its connection is dropped, and the calls go on unobserved.
    template("processor-cluster", {
      ...shared,
      name: "egress-observer",
      service: "processor",
      workersFile: files.workers,
      http2: Object.assign({ connection_keepalive: { interval: "1s", timeout: "4s" } }, shared.http2),
    }),
    observed("egress-observed", template("provider-protocols")),
    // Few servers take a WebSocket over HTTP/2.
    observed("egress-upgraded", undefined),
    ...(listen.redirect ? [template("egress/pass-cluster", shared)] : []),
    ...(listen.proxy ? [template("egress/opened-cluster", shared), named("egress-tunnelled")] : []),
  ];
}

function dnsCache(): Config {
  return template("egress/dns-cache", { resolver: dnsResolver() });
}

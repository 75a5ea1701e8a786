import { isIP } from "node:net";
import { resolve } from "node:path";
import { matchesPattern } from "../base/pattern.ts";
import { formatAddress } from "../config/values.ts";
import type { Endpoint } from "../wire/http.ts";
import { readAuthorities, without } from "./certificates.ts";
import type { EnvoyFiles, EnvoyPlan } from "./plan.ts";
import { bare, isProxied, type Proxy, proxyOf } from "./proxy.ts";
import { type Config, seconds, template, type Values } from "./template.ts";

const CLEARTEXT = {
  name: "envoy.transport_sockets.raw_buffer",
  typed_config: { "@type": "type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer" },
};

export function providerClusters(plan: EnvoyPlan, files: EnvoyFiles): Config[] {
  const proxy = proxyOf(plan);
  const endpoints = new Map(plan.endpoints.map((endpoint) => [endpoint.cluster, endpoint]));
  return [...endpoints.values()].map((endpoint) => {
    const way = direct(endpoint, plan, files);
    return template("provider-cluster", {
      ...way,
      ...(proxy !== undefined && isProxied(proxy, endpoint) ? tunnelled(endpoint, way.transport) : {}),
      name: endpoint.cluster,
      negotiatedProtocol: endpoint.tls ? template("provider-protocols") : undefined,
      plainProtocol: endpoint.tls ? undefined : { http_protocol_options: {} },
    });
  });
}

export function proxyCluster(proxy: Proxy, plan: EnvoyPlan, files: EnvoyFiles): Config {
  return template("proxy-cluster", direct(proxy.endpoint, plan, files));
}

/** On macOS, Envoy's default is the system's resolver, which alone knows of VPNs. */
export function dnsResolver(): Config | undefined {
  return process.platform === "darwin" ? undefined : template("dns-resolver");
}

function direct(endpoint: Endpoint, plan: EnvoyPlan, files: EnvoyFiles): Values {
  const host = bare(endpoint.host);
  return {
    dns: isIP(host) ? undefined : template("dns", { resolver: dnsResolver() }),
    endpoint: { endpoint: { address: { socket_address: { address: host, port_value: endpoint.port } } } },
    transport: endpoint.tls ? verifiedTls(host, authorities(endpoint, plan, files)) : undefined,
    connectionOptions: template("connection-options"),
    connectTimeout: seconds(plan.settings.server.connectTimeout),
    circuitBreakers: template("circuit-breakers"),
  };
}

function tunnelled({ host, port }: Endpoint, transport: Config = CLEARTEXT): Values {
  return {
    dns: undefined,
    endpoint: {
      endpoint: { address: { envoy_internal_address: { server_listener_name: "tunnel" } } },
      metadata: { filter_metadata: { tunnel: { authority: formatAddress({ host: bare(host), port }) } } },
    },
    transport: template("tunnel-transport", { inner: transport }),
    connectionOptions: undefined,
  };
}

/** A `caFile` is copied in, so that a change to it is a change to the cluster. */
function authorities({ host, caFile }: Endpoint, { baseDir = ".", egress }: EnvoyPlan, files: EnvoyFiles): Config {
  const intercepted = egress?.settings.hosts.some((pattern) => matchesPattern(pattern, host));
  if (caFile === undefined) return { filename: intercepted ? files.egressRoots : files.roots };
  const pem = readAuthorities(resolve(baseDir, caFile));
  return { inline_string: egress && intercepted ? without(egress.certificate.authorities, pem) : pem };
}

function verifiedTls(host: string, authorities: Config): Config {
  const named = isIP(host) === 0;
  return template("provider-tls", {
    host,
    authorities,
    serverName: named ? host : undefined,
    nameType: named ? "DNS" : "IP_ADDRESS",
  });
}

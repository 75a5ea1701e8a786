import { identifiesPeers } from "../config/sections/identity.ts";
import { proxyCluster } from "./clusters.ts";
import { type EnvoyFiles, type EnvoyPlan, socketPath } from "./plan.ts";
import { type Proxy, proxyOf } from "./proxy.ts";
import { type Config, seconds, template, type Values } from "./template.ts";

/** The part of the configuration that Envoy reads once. */
export function bootstrap(plan: EnvoyPlan, files: EnvoyFiles): Config {
  const { server, attach } = plan.settings;
  const proxy = proxyOf(plan);
  const shared = {
    idleTimeout: seconds(server.idleTimeout),
    routes: template("routes"),
    router: template("router"),
    http2: template("internal-http2"),
    envoyErrorHeader: template("envoy-error-header"),
  };
  return template("bootstrap", {
    adminSocket: socketPath(files.adminSocket),
    clustersFile: files.clusters,
    maxConnections: server.maxConnections,
    frontListener: frontListener(plan, files, shared),
    attachListener:
      attach && template("attach-listener", { ...shared, ...attach.listen, dualStack: attach.listen.host === "::" }),
    providerListener: template("provider-listener", { ...shared, providerSocket: socketPath(plan.providerSocket) }),
    processorCluster: template("processor-cluster", {
      ...shared,
      workersFile: files.workers,
      circuitBreakers: template("circuit-breakers"),
    }),
    tunnelListener: proxy && tunnelListener(proxy, shared),
    proxyCluster: proxy && proxyCluster(proxy, plan, files),
  });
}

function frontListener({ settings }: EnvoyPlan, files: EnvoyFiles, shared: Values): Config {
  const { listen, tls, server } = settings;
  const withPeers = identifiesPeers(settings.identity);
  const clientAuthorities = tls?.clientCaFile && {
    name: "clients",
    sds_config: { path_config_source: { path: files.clientAuthorities } },
  };
  return template("front-listener", {
    ...shared,
    ...listen,
    dualStack: listen.host === "::",
    tls: tls && template("front-tls", { certificateFile: files.certificate, clientAuthorities }),
    forwardedCertificates: withPeers ? "ALWAYS_FORWARD_ONLY" : undefined,
    clientTimeout: seconds(server.clientTimeout),
    unreadTimeoutOption:
      process.platform === "linux" ? template("unread-timeout", { clientTimeoutMs: server.clientTimeout }) : undefined,
    processorFilter: template("processor-filter", {
      peerAttributes: withPeers ? template("peer-attributes") : undefined,
    }),
  });
}

function tunnelListener({ authorization }: Proxy, shared: Values): Config {
  return template("tunnel-listener", {
    ...shared,
    authorization: authorization && { header: { key: "proxy-authorization", value: authorization.reveal() } },
  });
}

import type { Secret } from "../base/secret.ts";
import type { EgressSettings } from "../config/sections/egress.ts";

export interface EgressPlan {
  readonly settings: EgressSettings;
  /** By workload. */
  readonly proxyKeys: ReadonlyMap<string, Secret>;
  readonly certificate: ServerCertificate;
}

/** For all the intercepted hosts. Everything is PEM. */
export interface ServerCertificate {
  readonly chain: string;
  readonly key: Secret;
  /** The egress authorities. Envoy must not trust them for those hosts, or it could call itself. */
  readonly authorities: readonly string[];
}

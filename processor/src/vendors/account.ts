import type { Secret } from "../base/secret.ts";
import type { Endpoint, HeaderMap, ProviderRequest } from "../wire/http.ts";
import { headerValue } from "./auth/api-key.ts";
import { type CredentialSource, fingerprint } from "./auth/credential.ts";
import type { Account } from "./contract.ts";
import { VENDORS, type VendorName } from "./index.ts";
import { storedIds } from "./stored/ids.ts";
import type { Site } from "./vendor.ts";

export interface AccountOptions extends CredentialSource, Site {
  readonly vendor: VendorName;
  readonly baseUrls: readonly URL[];
  readonly caFile?: string;
  readonly stateKey?: Secret;
  readonly reservedFor?: string;
  readonly headers?: Readonly<Record<string, Secret>>;
}

export function createAccount(options: AccountOptions): Account {
  const { provider, vendor, baseUrls, caFile, region, project, apiVersion, betas } = options;
  const traits = VENDORS[vendor];
  const site = { region, project, apiVersion, betas };
  const issuer = fingerprint(vendor, provider).slice(0, 8);
  const stateKeys = [options.stateKey, options.apiKey].filter((key) => key !== undefined);
  const credential = traits.auth(options);
  const vendorHeaders = { "user-agent": "sluice", ...traits.headers?.(site) };
  const configuredHeaders = Object.entries(options.headers ?? {});
  const bases = baseUrls.map((url) => {
    const written = url.pathname.replace(/\/+$/, "");
    return { endpoint: endpointOf(url, caFile), authority: url.host, path: traits.basePath?.(written) ?? written };
  });

  return {
    vendor,
    traits,
    site,
    endpoints: bases.map((base) => base.endpoint),
    issuer,
    storedIds: storedIds(issuer, stateKeys, options.reservedFor),
    credentialId: () => credential.id(),
    start: async () => credential.start?.(),
    close: () => credential.close?.(),
    seal({ method, path, headers: ownHeaders, body }, { cluster }) {
      const base = bases.find(({ endpoint }) => endpoint.cluster === cluster);
      if (!base) throw new Error(`${cluster} is not an endpoint of provider "${provider}"`);
      const headers: Record<string, string | undefined> = { ...vendorHeaders, ...ownHeaders };
      for (const [name, value] of configuredHeaders) headers[name] = headerValue(value, provider);
      const request = { cluster, method, authority: base.authority, path: base.path + path, headers, body };
      const withProof = (proof: HeaderMap): ProviderRequest => {
        Object.assign(headers, proof);
        return request;
      };
      const proof = credential.headers(request);
      return proof instanceof Promise ? proof.then(withProof) : withProof(proof);
    },
  };
}

function endpointOf(url: URL, caFile: string | undefined): Endpoint {
  const tls = url.protocol === "https:";
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const port = Number(url.port || (tls ? 443 : 80));
  // Envoy splits the names of its statistics at dots. The hash keeps apart what flattening would merge.
  const name = `${host}_${port}`.replace(/[^\w-]/g, "_");
  const trusted = tls ? caFile : undefined;
  return { cluster: `${name}_${fingerprint(url.origin, trusted).slice(0, 8)}`, tls, host, port, caFile: trusted };
}

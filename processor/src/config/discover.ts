/** A config for those who have none yet, from the provider keys in their environment. */
import { VENDOR_NAMES, VENDORS, type VendorName } from "../vendors/index.ts";
import type { Vendor } from "../vendors/vendor.ts";
import type { Address } from "./values.ts";

type Discovery = NonNullable<Vendor["discovery"]>;

export interface Discovered extends Discovery {
  readonly vendor: VendorName;
  /** The variable that holds the key. */
  readonly variable: string;
  readonly baseUrl?: string;
}

export function discoverProviders(env: NodeJS.ProcessEnv, listen: Address): Discovered[] {
  return VENDOR_NAMES.flatMap((vendor) => {
    const { discovery } = VENDORS[vendor];
    // The shell in which apps are pointed at Sluice has its key and address under these same names.
    const variable = discovery?.keyVariables.find((name) => env[name]?.trim() && !env[name].startsWith("sk-sluice-"));
    if (!discovery || variable === undefined) return [];
    const baseUrl = env[variable.replace(/_API_KEY$/, "_BASE_URL")];
    return { ...discovery, vendor, variable, baseUrl: baseUrl && !isOurs(baseUrl, listen) ? baseUrl : undefined };
  });
}

function isOurs(baseUrl: string, listen: Address): boolean {
  const url = URL.parse(baseUrl);
  return url?.port === String(listen.port) && ["localhost", "127.0.0.1", "[::1]", listen.host].includes(url.hostname);
}

/** Each provider serves the names that its vendor uses, so clients keep the ones that they have. */
export function sectionsFor(providers: readonly Discovered[]): { providers: object; models: object } {
  return {
    providers: Object.fromEntries(
      providers.map(({ vendor, variable, baseUrl }) => [vendor, { vendor, apiKey: `env:${variable}`, baseUrl }]),
    ),
    models: Object.fromEntries(
      providers.flatMap(({ vendor, exampleModel, modelPatterns }) =>
        [exampleModel, ...modelPatterns].map((name) => [name, { targets: [{ provider: vendor }] }]),
      ),
    ),
  };
}

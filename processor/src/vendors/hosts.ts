/** The host names at which vendors serve models. */
import { matchesPattern } from "../base/pattern.ts";
import type { Where } from "../pricing/catalogue.ts";

// A name constraint cannot say `bedrock-runtime.*.amazonaws.com`, and `amazonaws.com` would cover all of AWS. So
// regions are spelt out.
const AWS_REGIONS = `af-south-1 ap-east-2 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-south-2
  ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 ap-southeast-7
  ca-central-1 ca-west-1 eu-central-1 eu-central-2 eu-north-1 eu-south-1 eu-south-2 eu-west-1 eu-west-2 eu-west-3
  il-central-1 me-central-1 me-south-1 mx-central-1 sa-east-1 us-east-1 us-east-2 us-gov-east-1 us-gov-west-1
  us-west-1 us-west-2`.split(/\s+/);
const GOOGLE_REGIONS = `asia-east1 asia-east2 asia-northeast1 asia-northeast3 asia-south1 asia-southeast1
  australia-southeast1 europe-central2 europe-north1 europe-southwest1 europe-west1 europe-west2 europe-west3
  europe-west4 europe-west6 europe-west8 europe-west9 me-central1 me-central2 me-west1 northamerica-northeast1
  southamerica-east1 us-central1 us-east1 us-east4 us-east5 us-south1 us-west1 us-west4`.split(/\s+/);

export const VENDOR_HOSTS: ReadonlyMap<string, readonly string[]> = new Map([
  ["openai", ["api.openai.com", "eu.api.openai.com", "us.api.openai.com"]],
  ["anthropic", ["api.anthropic.com"]],
  ["gemini", ["generativelanguage.googleapis.com"]],
  [
    "vertex",
    [
      "aiplatform.googleapis.com",
      "aiplatform.eu.rep.googleapis.com",
      "aiplatform.us.rep.googleapis.com",
      ...GOOGLE_REGIONS.map((region) => `${region}-aiplatform.googleapis.com`),
    ],
  ],
  ["azure-openai", ["*.openai.azure.com"]],
  ["bedrock", AWS_REGIONS.map((region) => `bedrock-runtime.${region}.amazonaws.com`)],
]);

/** Wider than the lists above, so that a host that the user adds is priced as its vendor's. */
const SHAPES = [
  ["openai", "*api.openai.com"],
  ["anthropic", "api.anthropic.com"],
  ["gemini", "generativelanguage.googleapis.com"],
  ["vertex", "*aiplatform.*googleapis.com"],
  ["azure-openai", "*.azure.com"],
  ["bedrock", "bedrock-runtime*.amazonaws.com"],
] as const;
const REGION = /^(?:([\w-]+)-aiplatform|aiplatform\.(\w+)\.rep|bedrock-runtime[\w-]*\.([\w-]+))\./;

/** Whose prices apply at a host. */
export function sellerAt(host: string): Where {
  const [vendor = "openai-compatible"] = SHAPES.find(([, shape]) => matchesPattern(shape, host)) ?? [];
  return { vendor, baseUrl: `https://${host}`, region: REGION.exec(host)?.slice(1).find(Boolean) };
}

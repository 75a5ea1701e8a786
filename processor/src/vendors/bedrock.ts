import { cohereEmbeddings, novaEmbeddings, titanEmbeddings } from "../dialects/embeddings/bedrock.ts";
import { HOSTED_BETAS, isClaude, RENAMED_BETAS, takesPrefill } from "./anthropic.ts";
import { bearerKey } from "./auth/api-key.ts";
import { awsChain } from "./auth/aws.ts";
import { segment } from "./paths.ts";
import type { Placement, Vendor } from "./vendor.ts";

const BETAS = [
  ...HOSTED_BETAS,
  "effort-2025-11-24",
  "fine-grained-tool-streaming-2025-05-14",
  "output-128k-2025-02-19",
  "token-efficient-tools-2025-02-19",
];

const EMBEDDING_FAMILIES = [
  ["titan-embed", titanEmbeddings],
  ["cohere.embed", cohereEmbeddings],
  ["multimodal-embeddings", novaEmbeddings],
] as const;

/** These refuse a request that has a cache point. */
const WITHOUT_CACHE_POINTS = /\b(ai21|cohere|deepseek|google|meta|mistral|openai|qwen|writer)\.|amazon\.titan/;

const modelPath = ({ model }: Placement, verb: string): string => `/model/${segment(model)}/${verb}`;

export const bedrock: Vendor = {
  baseUrl: ({ region }) => `https://bedrock-runtime.${region}.amazonaws.com`,
  auth: bearerKey(awsChain),
  takes: ["profile", "betas"],
  needs: ["region"],
  dialects: {
    converse: {
      path: (at, stream) => modelPath(at, stream ? "converse-stream" : "converse"),
      count: { path: (at) => modelPath(at, "count-tokens"), sameDialectOnly: true },
      quirks: (at) => ({ claude: isClaude(at), prefill: takesPrefill(at) }),
      capabilities: ({ baseModel }) => ({ cacheMarks: !WITHOUT_CACHE_POINTS.test(baseModel) }),
    },
    messages: {
      serves: isClaude,
      path: (at, stream) => modelPath(at, stream ? "invoke-with-response-stream" : "invoke"),
      quirks: (at) => ({
        prefill: takesPrefill(at),
        hosted: {
          version: "bedrock-2023-05-31",
          betas: [...BETAS, ...(at.betas ?? [])],
          renamedBetas: RENAMED_BETAS,
          betasIn: "body",
          streamField: false,
        },
        ignored: ["service_tier"],
      }),
    },
  },
  embeddings(at) {
    const [, format] = EMBEDDING_FAMILIES.find(([family]) => at.baseModel.includes(family)) ?? [];
    return format && { format, path: modelPath(at, "invoke") };
  },
};

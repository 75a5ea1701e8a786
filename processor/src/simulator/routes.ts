import { unescape } from "node:querystring";
import { acceptCountTokens, acceptMessages, listClaudeModels } from "./anthropic/messages.ts";
import { anthropic } from "./anthropic/vendor.ts";
import { type Headers, type Route, refuse } from "./api.ts";
import { acceptBedrockCount, acceptConverse } from "./bedrock/converse.ts";
import { acceptInvoke } from "./bedrock/invoke.ts";
import { bedrock } from "./bedrock/vendor.ts";
import { acceptVertexClaude, acceptVertexCount, vertexClaude } from "./google/claude.ts";
import { acceptBatchEmbed, acceptEmbedContent, acceptPredict } from "./google/embeddings.ts";
import { acceptGeminiCount, acceptGenerate } from "./google/generate.ts";
import { gemini, vertex } from "./google/vendor.ts";
import { acceptChat } from "./openai/chat.ts";
import { acceptImageEdit, acceptImages, acceptSpeech, acceptTranscription } from "./openai/media.ts";
import { acceptCompaction, acceptInputTokens, acceptResponses, acceptStored } from "./openai/responses.ts";
import { acceptEmbeddings, acceptModeration, acceptRerank, listModels } from "./openai/small-endpoints.ts";
import { azure, openai } from "./openai/vendor.ts";

type Endpoint = readonly [api: string, request: string, accept: Route["accept"]];

const OPENAI: Endpoint[] = [
  ["chat", "POST /chat/completions", acceptChat],
  ["embeddings", "POST /embeddings", acceptEmbeddings],
  ["responses", "POST /responses", acceptResponses],
  ["count-tokens", "POST /responses/input_tokens", acceptInputTokens],
  ["compaction", "POST /responses/compact", acceptCompaction],
  ["stored-response", "GET /responses/(?<id>[^/]+)(?:/(?<action>input_items))?", acceptStored],
  ["stored-response", "POST /responses/(?<id>[^/]+)/cancel", acceptStored],
  ["stored-response", "DELETE /responses/(?<id>[^/]+)", acceptStored],
  ["images", "POST /images/generations", acceptImages],
  ["images", "POST /images/(?:edits|variations)", acceptImageEdit],
  ["speech", "POST /audio/speech", acceptSpeech],
  ["transcription", "POST /audio/(?:transcriptions|translations)", acceptTranscription],
  ["moderation", "POST /moderations", acceptModeration],
  ["rerank", "POST /rerank", acceptRerank],
  ["models", "GET /models", listModels],
];

const ANTHROPIC: Endpoint[] = [
  ["messages", "POST /messages", acceptMessages],
  ["count-tokens", "POST /messages/count_tokens", acceptCountTokens],
];

const GOOGLE: Endpoint[] = [
  ["gemini", "POST :(?:generateContent|(?<stream>streamGenerateContent))", acceptGenerate],
  ["count-tokens", "POST :countTokens", acceptGeminiCount],
  ["embeddings", "POST :embedContent", acceptEmbedContent],
];

const GEMINI: Endpoint[] = [...GOOGLE, ["embeddings", "POST :batchEmbedContents", acceptBatchEmbed]];
const VERTEX: Endpoint[] = [...GOOGLE, ["embeddings", "POST :predict", acceptPredict]];

const VERTEX_CLAUDE: Endpoint[] = [
  ["count-tokens", "POST count-tokens:rawPredict", acceptVertexCount],
  ["messages", "POST (?<model>[^/:]+):(?:rawPredict|streamRawPredict)", acceptVertexClaude],
];

const BEDROCK: Endpoint[] = [
  ["converse", "POST /converse(?<stream>-stream)?", acceptConverse],
  ["invoke", "POST /invoke(?<stream>-with-response-stream)?", acceptInvoke],
  ["count-tokens", "POST /count-tokens", acceptBedrockCount],
];

const PUBLISHERS = "/v1(?:beta1)?/projects/[^/]+/locations/[^/]+/publishers";

function mount(vendor: Route["vendor"], prefix: string, endpoints: readonly Endpoint[]): Route[] {
  return endpoints.map(([api, request, accept]) => {
    const pattern = new RegExp(`^${request.replace(" ", ` ${prefix}`)}$`);
    return { api, vendor, pattern, accept };
  });
}

const ROUTES: readonly Route[] = [
  ...mount(anthropic, "/v1", ANTHROPIC),
  ...mount(azure, "/openai/(?:v1|deployments/(?<deployment>[^/]+))", OPENAI),
  ...mount(openai, "(?:/v1|/api/v1|/v1beta/openai)", OPENAI),
  ...mount(gemini, "/v1(?:beta|alpha)?/models/(?<model>[^/:]+)", GEMINI),
  ...mount(vertex, `${PUBLISHERS}/google/models/(?<model>[^/:]+)`, VERTEX),
  ...mount(vertexClaude, `${PUBLISHERS}/anthropic/models/`, VERTEX_CLAUDE),
  ...mount(bedrock, "/model/(?<model>[^/]+)", BEDROCK),
];

/** The one path that two vendors share. */
const CLAUDE_MODELS = mount(anthropic, "/v1", [["models", "GET /models", listClaudeModels]]);

const NOT_FOUND: Route = {
  api: "unknown",
  vendor: { ...openai, authenticate() {} },
  pattern: /^/,
  accept: ({ method, path }) => refuse(`Invalid URL (${method} ${path})`, { status: 404 }),
};

export function findRoute(method: string, path: string, headers: Headers): { route: Route; params: Headers } {
  for (const route of headers["anthropic-version"] ? [...CLAUDE_MODELS, ...ROUTES] : ROUTES) {
    const match = route.pattern.exec(`${method} ${path}`);
    if (match) return { route, params: decoded(match.groups ?? {}) };
  }
  return { route: NOT_FOUND, params: {} };
}

function decoded(groups: Headers): Headers {
  return Object.fromEntries(Object.entries(groups).map(([name, value]) => [name, value && unescape(value)]));
}

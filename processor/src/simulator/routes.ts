import { acceptCountTokens, acceptMessages, listClaudeModels } from "./anthropic/messages.ts";
import { anthropic } from "./anthropic/vendor.ts";
import { type Headers, type Route, refuse } from "./api.ts";
import { acceptChat } from "./openai/chat.ts";
import { acceptEmbeddings, listModels } from "./openai/small-endpoints.ts";
import { azure, openai } from "./openai/vendor.ts";

type Endpoint = readonly [api: string, request: string, accept: Route["accept"]];

const OPENAI: Endpoint[] = [
  ["chat", "POST /chat/completions", acceptChat],
  ["embeddings", "POST /embeddings", acceptEmbeddings],
  ["models", "GET /models", listModels],
];

const ANTHROPIC: Endpoint[] = [
  ["messages", "POST /messages", acceptMessages],
  ["count-tokens", "POST /messages/count_tokens", acceptCountTokens],
];

function mount(vendor: Route["vendor"], prefix: string, endpoints: readonly Endpoint[]): Route[] {
  return endpoints.map(([api, request, accept]) => {
    const pattern = new RegExp(`^${request.replace(" ", ` ${prefix}`)}$`);
    return { api, vendor, pattern, accept };
  });
}

const ROUTES: readonly Route[] = [
  ...mount(anthropic, "/v1", ANTHROPIC),
  ...mount(azure, "/openai/(?:v1|deployments/(?<deployment>[^/]+))", OPENAI),
  ...mount(openai, "(?:/api)?/v1", OPENAI),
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
    if (match) return { route, params: match.groups ?? {} };
  }
  return { route: NOT_FOUND, params: {} };
}

import type { EmbeddingFormat } from "./contract.ts";

interface Differences {
  readonly maxInputs?: number;
  readonly maxTokens?: number;
  readonly dimensionsField?: string;
  /** Fields that the vendor refuses, and that do not change the vectors. */
  readonly ignored?: readonly string[];
}

export function openaiEmbeddings(differences: Differences = {}): EmbeddingFormat {
  const { maxInputs = 2048, maxTokens = 300_000, dimensionsField = "dimensions", ignored = [] } = differences;
  const leftOut = Object.fromEntries(ignored.map((field) => [field, undefined]));
  return {
    name: "OpenAI",
    nativeTo: "chat",
    errorDialect: "chat",
    maxInputs,
    maxTokens,
    takes: [],
    body: (batch, model, fields) => ({
      input: batch[0].value.path === "input" ? batch[0].value.raw() : batch.map(({ value }) => value.raw()),
      [dimensionsField]: batch[0].dimensions,
      ...fields,
      ...leftOut,
      model,
    }),
    read(reply) {
      const items = reply.need("data").items();
      const placed = items.map((item, position) => ({ item, index: item.get("index")?.integer() ?? position }));
      const usage = reply.get("usage");
      return {
        vectors: placed.sort((a, b) => a.index - b.index).map(({ item }) => item.need("embedding")),
        tokens: (usage?.get("prompt_tokens") ?? usage?.get("total_tokens"))?.integer(0),
      };
    },
  };
}

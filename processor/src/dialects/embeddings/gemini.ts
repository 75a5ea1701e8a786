import type { JsonValue } from "../../wire/json-write.ts";
import type { EmbeddingFormat, Input } from "./contract.ts";

export function contentOf({ kind, value }: Input): JsonValue {
  return kind === "content" ? value.raw() : { parts: [{ text: value.raw() }] };
}

export const geminiEmbeddings: EmbeddingFormat = {
  name: "batchEmbedContents",
  nativeTo: "gemini",
  errorDialect: "gemini",
  maxInputs: 100,
  takes: ["task", "title"],
  body: (batch, model, fields) => ({
    requests: batch.map((input) => ({
      model: model.startsWith("models/") ? model : `models/${model}`,
      content: contentOf(input),
      taskType: input.task?.raw(),
      title: input.title?.raw(),
      outputDimensionality: input.dimensions,
      ...fields,
    })),
  }),
  read: (reply) => ({
    vectors: reply
      .need("embeddings")
      .items()
      .map((embedding) => embedding.need("values")),
    tokens: reply.get("usageMetadata")?.get("promptTokenCount")?.integer(0),
  }),
};

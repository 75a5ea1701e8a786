import type { EmbeddingFormat } from "./contract.ts";
import { contentOf } from "./gemini.ts";

export function vertexPredict(maxInputs: number): EmbeddingFormat {
  return {
    name: "predict",
    errorDialect: "gemini",
    maxInputs,
    maxTokens: 20_000,
    takes: ["task", "title"],
    body(batch, _model, { task_type, ...parameters }) {
      const instances = batch.map(({ value, task, title }) => ({
        content: value.raw(),
        task_type: task_type ?? task?.raw(),
        title: title?.raw(),
      }));
      return { instances, parameters: { outputDimensionality: batch[0].dimensions, ...parameters } };
    },
    read(reply) {
      const embeddings = reply
        .need("predictions")
        .items()
        .map((prediction) => prediction.need("embeddings"));
      return {
        vectors: embeddings.map((embedding) => embedding.need("values")),
        tokens: embeddings.reduce(
          (sum, each) => sum + (each.get("statistics")?.get("token_count")?.integer(0) ?? 0),
          0,
        ),
      };
    },
  };
}

export const vertexEmbedContent: EmbeddingFormat = {
  name: "embedContent",
  nativeTo: "gemini",
  errorDialect: "gemini",
  maxInputs: 1,
  takes: ["task", "title"],
  body: ([input], _model, fields) => ({
    content: contentOf(input),
    embedContentConfig: {
      taskType: input.task?.raw(),
      title: input.title?.raw(),
      outputDimensionality: input.dimensions,
    },
    ...fields,
  }),
  read: (reply) => ({
    vectors: [reply.need("embedding").need("values")],
    tokens: reply.get("usageMetadata")?.get("promptTokenCount")?.integer(0),
  }),
};

import { z } from "zod";
import { claudeJob, type Framing, readHosted } from "../anthropic/messages.ts";
import type { ApiRequest, Job } from "../api.ts";
import { allWrites } from "../model.ts";
import { isObject, read } from "../shape.ts";
import { embed, embeddingJob } from "../vectors.ts";
import { BINARY_STREAM, eventFrame } from "./event-stream.ts";

const CHUNKS: Framing = {
  ...BINARY_STREAM,
  frame: (event) => eventFrame("chunk", { bytes: Buffer.from(JSON.stringify(event)).toString("base64") }),
};

const text = z.string().min(1);
const size = z.int().optional();
const titan = z.object({ inputText: text, dimensions: size });
const cohere = z.object({
  texts: z.array(text).min(1).max(96),
  input_type: text,
  output_dimension: size,
  embedding_types: z.array(text).optional(),
});
const nova = z.object({
  singleEmbeddingParams: z.object({ text: z.object({ value: text }), embeddingDimension: size }),
});

/** InvokeModel takes each model's own body, and reports token counts in headers. */
export function acceptInvoke(request: ApiRequest): Job {
  const job = jobFor(request);
  return {
    ...job,
    reply(behaviour) {
      const reply = job.reply(behaviour);
      if (!reply.tokens || job.stream || behaviour.omitUsage) return reply;
      const headers = {
        "x-amzn-bedrock-input-token-count": `${reply.tokens.input}`,
        "x-amzn-bedrock-output-token-count": `${reply.tokens.output}`,
        "x-amzn-bedrock-cache-read-input-token-count": `${reply.tokens.cacheRead}`,
        "x-amzn-bedrock-cache-write-input-token-count": `${allWrites(reply.tokens)}`,
      };
      return { ...reply, headers };
    },
  };
}

function jobFor(request: ApiRequest): Job {
  const { model = "", stream } = request.params;
  const body = isObject(request.body) ? request.body : {};
  if ("inputText" in body) {
    const { inputText, dimensions } = read(request, titan, body);
    return embeddingJob(request, (inputTextTokenCount) => ({
      embedding: embed(inputText, dimensions),
      inputTextTokenCount,
    }));
  }
  if ("texts" in body) {
    const { texts, output_dimension, embedding_types } = read(request, cohere, body);
    const float = texts.map((each) => embed(each, output_dimension));
    const byType = embedding_types !== undefined || model.includes("v4");
    const response_type = byType ? "embeddings_by_type" : "embeddings_floats";
    return embeddingJob(request, () => ({
      id: request.id,
      texts,
      response_type,
      embeddings: byType ? { float } : float,
    }));
  }
  if ("singleEmbeddingParams" in body) {
    const params = read(request, nova, body).singleEmbeddingParams;
    const embedding = embed(params.text.value, params.embeddingDimension);
    return embeddingJob(request, () => ({ embeddings: [{ embeddingType: "TEXT", embedding }] }));
  }
  return claudeJob(request, model, readHosted(request, body, "bedrock"), stream ? CHUNKS : undefined);
}

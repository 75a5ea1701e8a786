import { z } from "zod";
import type { ApiRequest, Job } from "../api.ts";
import { read, textOf } from "../shape.ts";
import { embed, embeddingJob } from "../vectors.ts";
import { normalised } from "./request.ts";

const outputDimensionality = z.int().optional();
const single = z.object({ content: z.object({ parts: z.array(z.unknown()).min(1) }), outputDimensionality });
const batch = z.object({
  requests: z
    .array(single.extend({ model: z.string().startsWith("models/") }))
    .min(1)
    .max(100),
});
const predict = z.object({
  instances: z
    .array(z.object({ content: z.string().min(1) }))
    .min(1)
    .max(250),
  parameters: z.object({ outputDimensionality }).optional(),
});

function embeddingOf({ content, outputDimensionality }: z.infer<typeof single>): object {
  return { values: embed(textOf(content.parts), outputDimensionality) };
}

export function acceptEmbedContent(request: ApiRequest): Job {
  const embedding = embeddingOf(read(request, single, normalised(request.body)));
  return embeddingJob(request, (promptTokenCount) => ({ embedding, usageMetadata: { promptTokenCount } }));
}

export function acceptBatchEmbed(request: ApiRequest): Job {
  const embeddings = read(request, batch, normalised(request.body)).requests.map(embeddingOf);
  return embeddingJob(request, (promptTokenCount) => ({ embeddings, usageMetadata: { promptTokenCount } }));
}

export function acceptPredict(request: ApiRequest): Job {
  const { instances, parameters } = read(request, predict, normalised(request.body));
  return embeddingJob(request, (tokens) => ({
    predictions: instances.map(({ content }, index) => ({
      embeddings: {
        values: embed(content, parameters?.outputDimensionality),
        statistics: { token_count: tokens && (index === 0 ? tokens : 0), truncated: false },
      },
    })),
  }));
}

import { z } from "zod";
import { type ApiRequest, freeJob, type Job } from "../api.ts";
import { tokensOf } from "../model.ts";
import { read, unread } from "../shape.ts";
import { embed } from "../vectors.ts";
import { CREATED } from "./chat.ts";
import { modelOf } from "./rules.ts";

const MAX_INPUTS = 2048;
const model = z.string().optional();
const text = z.string().min(1);
const tokenIds = z.array(z.int()).min(1);

const embeddingsRequest = z.strictObject({
  model,
  input: z.union([
    text,
    tokenIds,
    z
      .array(z.union([text, tokenIds]))
      .min(1)
      .max(MAX_INPUTS),
  ]),
  dimensions: z.int().min(1).optional(),
  encoding_format: z.enum(["float", "base64"]).nullish(),
  ...unread("user"),
});

export function acceptEmbeddings(request: ApiRequest): Job {
  const body = read(request, embeddingsRequest, request.body);
  const isOne = typeof body.input === "string" || typeof body.input[0] === "number";
  const inputs = isOne ? [String(body.input)] : [body.input].flat().map(String);
  const data = inputs.map((input, index) => {
    const vector = embed(input, body.dimensions);
    const embedding =
      body.encoding_format === "base64" ? Buffer.from(Float32Array.from(vector).buffer).toString("base64") : vector;
    return { object: "embedding", index, embedding };
  });
  const served = modelOf(request, body.model);
  return {
    model: served,
    prompt: inputs[0],
    reply(behaviour) {
      const tokens = tokensOf(request, behaviour.usage);
      const usage = behaviour.omitUsage ? undefined : { prompt_tokens: tokens.input, total_tokens: tokens.input };
      return { tokens, body: JSON.stringify({ object: "list", data, model: served, usage }) };
    },
  };
}

const texts = z.union([z.string(), z.array(z.unknown()).min(1)]);

/** Flags, as violence, any input that holds the word "flagged". */
export function acceptModeration(request: ApiRequest): Job {
  const body = read(request, z.object({ model, input: texts }), request.body);
  const results = [body.input].flat().map((input) => {
    const flagged = JSON.stringify(input).includes("flagged");
    return { flagged, categories: { violence: flagged }, category_scores: { violence: flagged ? 0.99 : 0.01 } };
  });
  const served = body.model ?? "omni-moderation-latest";
  return freeJob(served, { id: `modr-${request.id.slice(4)}`, model: served, results });
}

export function acceptRerank(request: ApiRequest): Job {
  const schema = z.object({
    model: text,
    query: text,
    documents: z.array(text).min(1),
    top_n: z.int().min(1).optional(),
  });
  const body = read(request, schema, request.body);
  const query = embed(body.query);
  const nearness = (document: string): number => embed(document).reduce((sum, x, at) => sum + x * (query[at] ?? 0), 0);
  const results = body.documents
    .map((document, index) => ({ index, relevance_score: nearness(document) }))
    .sort((a, b) => b.relevance_score - a.relevance_score)
    .slice(0, body.top_n);
  return {
    model: body.model,
    prompt: body.query,
    reply(behaviour) {
      const tokens = tokensOf(request, behaviour.usage);
      return { tokens, body: JSON.stringify({ model: body.model, results, usage: { total_tokens: tokens.input } }) };
    },
  };
}

export function listModels({ account }: ApiRequest): Job {
  const models = account.options.models ?? ["simulator"];
  const data = models.map((id) => ({ id, object: "model", created: CREATED, owned_by: "simulator" }));
  return freeJob("", { object: "list", data });
}

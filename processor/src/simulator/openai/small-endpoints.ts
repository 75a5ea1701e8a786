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

export function listModels({ account }: ApiRequest): Job {
  const models = account.options.models ?? ["simulator"];
  const data = models.map((id) => ({ id, object: "model", created: CREATED, owned_by: "simulator" }));
  return freeJob("", { object: "list", data });
}

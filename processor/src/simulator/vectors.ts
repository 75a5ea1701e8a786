import { crc32 } from "node:zlib";
import { type ApiRequest, type Job, refuse } from "./api.ts";
import { tokensOf } from "./model.ts";

const DEFAULT_DIMENSIONS = 64;
const MAX_DIMENSIONS = 4096;

/** A unit vector of hashed words, so that texts which share words are near each other. */
export function embed(text: string, dimensions: number = DEFAULT_DIMENSIONS): number[] {
  if (dimensions < 1 || dimensions > MAX_DIMENSIONS) refuse(`dimensions must be from 1 to ${MAX_DIMENSIONS}.`);
  const counts = Array.from({ length: dimensions }, () => 0);
  for (const word of text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [text]) {
    const slot = crc32(word) % dimensions;
    counts[slot] = (counts[slot] ?? 0) + 1;
  }
  const length = Math.hypot(...counts);
  return counts.map((count) => Math.fround(count / length));
}

/** For the APIs that name the model in the path. `bodyWith` is given the count of input tokens, if it is to report one. */
export function embeddingJob(request: ApiRequest, bodyWith: (tokens: number | undefined) => object): Job {
  return {
    model: request.params.model ?? "",
    reply(behaviour) {
      const tokens = tokensOf(request, behaviour.usage);
      return { tokens, body: JSON.stringify(bodyWith(behaviour.omitUsage ? undefined : tokens.input)) };
    },
  };
}

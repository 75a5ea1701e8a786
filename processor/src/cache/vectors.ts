import { loadLocalModel } from "../base/local-model.ts";
import { Json } from "../wire/json.ts";

/** A text's vector, of length 1. Undefined if none can be had. */
export type Embed = (text: string) => Promise<Float32Array | undefined>;

type FeatureExtraction = (text: string, options: { pooling: "mean" }) => Promise<{ readonly data: Float32Array }>;

export async function loadEmbedder(model: string, baseDir: string): Promise<Embed> {
  const extract = await loadLocalModel<FeatureExtraction>("feature-extraction", model, baseDir);
  return async (text) => unit((await extract(text, { pooling: "mean" })).data);
}

/** Of two vectors of length 1. */
export function cosine(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] ?? 0) * (b[index] ?? 0);
  return sum;
}

/** Scaled to length 1. Undefined for a vector that has no direction. */
export function unit(values: ArrayLike<number>): Float32Array | undefined {
  const vector = Float32Array.from(values);
  const length = Math.sqrt(cosine(vector, vector));
  return length > 0 && Number.isFinite(length) ? vector.map((value) => value / length) : undefined;
}

/** From the gateway's own reply to one input, asked for in base64. */
export function unitFromReply(body: Buffer): Float32Array | undefined {
  const [first] = Json.parse(body).need("data").items();
  const bytes = Uint8Array.from(Buffer.from(first?.need("embedding").string() ?? "", "base64"));
  return unit(new Float32Array(bytes.buffer, 0, Math.floor(bytes.length / Float32Array.BYTES_PER_ELEMENT)));
}

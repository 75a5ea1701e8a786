import type { DialectName } from "../../canonical/dialect-name.ts";
import type { HeaderMap } from "../../wire/http.ts";
import type { Json } from "../../wire/json.ts";
import type { JsonObject, JsonValue } from "../../wire/json-write.ts";

/** One thing to embed. */
export interface Input {
  /** A JSON string if `kind` is text; otherwise OpenAI's list of token ids, or Gemini's content. */
  readonly value: Json;
  readonly kind: "text" | "tokens" | "content";
  readonly dimensions?: number;
  /** Gemini's word for what the vector is for, such as `RETRIEVAL_QUERY`. */
  readonly task?: Json;
  readonly title?: Json;
  /** Members that only the client's own format knows. */
  readonly others: readonly (readonly [key: string, value: Json])[];
}

/** Inputs that go in one request. They agree in `dimensions` and `task`. */
export type Batch = readonly [Input, ...Input[]];

/** What a client asked for, and how it wants the answer. */
export interface Job {
  readonly inputs: readonly Input[];
  readonly answer: "openai-floats" | "openai-base64" | "gemini-one" | "gemini-batch";
}

/** How one kind of provider is asked for embeddings. */
export interface EmbeddingFormat {
  readonly name: string;
  /** Clients of this dialect have their `others` passed on, and may send more than text. */
  readonly nativeTo?: DialectName;
  readonly errorDialect: DialectName;
  readonly maxInputs: number;
  readonly maxTokens?: number;
  readonly takes: readonly ("task" | "title")[];
  /** `fields` go wherever this format keeps its options. */
  body(batch: Batch, model: string, fields: JsonObject): JsonValue;
  /** Each vector is a list of numbers, or base64 of little-endian float32s. */
  read(reply: Json, headers: HeaderMap): { readonly vectors: readonly Json[]; readonly tokens?: number };
}

import type { HeaderMap } from "../../wire/http.ts";
import type { EmbeddingFormat, Input } from "./contract.ts";

function countedInHeader(headers: HeaderMap): number | undefined {
  const tokens = Number(headers["x-amzn-bedrock-input-token-count"]);
  return Number.isSafeInteger(tokens) && tokens >= 0 ? tokens : undefined;
}

/** These models must be told what a vector is for. With no word from the client, it is for a document. */
function purposeOf({ task }: Input): "document" | "query" | "classification" | "clustering" {
  if (task?.is("CLASSIFICATION")) return "classification";
  if (task?.is("CLUSTERING")) return "clustering";
  return /QUERY|QUESTION|FACT/.test(task?.string() ?? "") ? "query" : "document";
}

export const titanEmbeddings: EmbeddingFormat = {
  name: "Titan",
  errorDialect: "converse",
  maxInputs: 1,
  takes: [],
  body: ([{ value, dimensions }], _model, fields) => ({ inputText: value.raw(), dimensions, ...fields }),
  read: (reply, headers) => ({
    vectors: [reply.need("embedding")],
    tokens: reply.get("inputTextTokenCount")?.integer(0) ?? countedInHeader(headers),
  }),
};

const COHERE_TYPES = {
  document: "search_document",
  query: "search_query",
  classification: "classification",
  clustering: "clustering",
};

export const cohereEmbeddings: EmbeddingFormat = {
  name: "Cohere",
  errorDialect: "converse",
  maxInputs: 96,
  takes: ["task"],
  body: (batch, _model, fields) => ({
    texts: batch.map(({ value }) => value.raw()),
    input_type: COHERE_TYPES[purposeOf(batch[0])],
    output_dimension: batch[0].dimensions,
    ...fields,
  }),
  read(reply, headers) {
    const embeddings = reply.need("embeddings");
    const vectors = embeddings.kind === "array" ? embeddings : embeddings.need("float");
    return { vectors: vectors.items(), tokens: countedInHeader(headers) };
  },
};

const NOVA_PURPOSES = {
  document: "GENERIC_INDEX",
  query: "GENERIC_RETRIEVAL",
  classification: "CLASSIFICATION",
  clustering: "CLUSTERING",
};

export const novaEmbeddings: EmbeddingFormat = {
  name: "Nova",
  errorDialect: "converse",
  maxInputs: 1,
  takes: ["task"],
  body: ([input], _model, fields) => ({
    taskType: "SINGLE_EMBEDDING",
    singleEmbeddingParams: {
      embeddingPurpose: NOVA_PURPOSES[purposeOf(input)],
      embeddingDimension: input.dimensions,
      text: { value: input.value.raw(), truncationMode: "NONE" },
      ...fields,
    },
  }),
  read: (reply, headers) => ({
    vectors: reply
      .need("embeddings")
      .items()
      .map((embedding) => embedding.need("embedding")),
    tokens: countedInHeader(headers),
  }),
};

import { z } from "zod";
import type { ApiRequest } from "../api.ts";
import { anyObject, isObject, read, unread } from "../shape.ts";

/** The OpenAPI subset. */
const schema: z.ZodType = z.lazy(() =>
  z.strictObject({
    type: z
      .string()
      .regex(/^(string|number|integer|boolean|array|object|null)$/i)
      .optional(),
    properties: z.record(z.string(), schema).optional(),
    items: schema.optional(),
    anyOf: z.array(schema).optional(),
    enum: z.array(z.string()).optional(),
    ...unread(`default description example format maxItems maxLength maxProperties maximum minItems minLength
      minProperties minimum nullable pattern propertyOrdering required title`),
  }),
);

const name = z.string().regex(/^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$/, "Invalid function name");

const part = z.strictObject({
  text: z.string().optional(),
  thought: z.boolean().optional(),
  thoughtSignature: z.string().optional(),
  inlineData: z
    .strictObject({ mimeType: z.string(), data: z.string().regex(/^[\w+/=-]+$/), ...unread("displayName") })
    .optional(),
  fileData: z.object({ fileUri: z.string() }).optional(),
  functionCall: z.strictObject({ name: z.string().min(1), args: anyObject.optional(), ...unread("id") }).optional(),
  functionResponse: z
    .strictObject({ name: z.string().min(1), response: anyObject, ...unread("id parts scheduling willContinue") })
    .optional(),
  ...unread("codeExecutionResult executableCode mediaResolution partMetadata toolCall toolResponse videoMetadata"),
});

const declaration = z.strictObject({
  name,
  parameters: schema.optional(),
  parametersJsonSchema: anyObject.optional(),
  ...unread("behavior description response responseJsonSchema"),
});

const generateRequest = z.strictObject({
  contents: z.array(z.strictObject({ role: z.enum(["user", "model"]).optional(), parts: z.array(part).min(1) })).min(1),
  systemInstruction: z.strictObject({ parts: z.array(part).min(1), ...unread("role") }).optional(),
  tools: z
    .array(
      z.strictObject({
        functionDeclarations: z.array(declaration).optional(),
        ...unread(`codeExecution computerUse enterpriseWebSearch fileSearch googleMaps googleSearch
          googleSearchRetrieval mcpServers retrieval urlContext`),
      }),
    )
    .optional(),
  toolConfig: z
    .object({
      functionCallingConfig: z
        .object({
          mode: z
            .string()
            .regex(/^(auto|any|none|validated)$/i)
            .optional(),
          allowedFunctionNames: z.array(name).optional(),
        })
        .optional(),
    })
    .optional(),
  generationConfig: z
    .strictObject({
      maxOutputTokens: z.int().min(1).optional(),
      temperature: z.number().min(0).max(2).optional(),
      stopSequences: z.array(z.string()).max(5).optional(),
      responseMimeType: z.string().optional(),
      responseSchema: schema.optional(),
      responseJsonSchema: anyObject.optional(),
      thinkingConfig: z
        .strictObject({
          includeThoughts: z.boolean().optional(),
          thinkingBudget: z.int().min(-1).max(32_768).optional(),
          thinkingLevel: z
            .string()
            .regex(/^(minimal|low|medium|high)$/i)
            .optional(),
        })
        .optional(),
      ...unread(`audioTimestamp candidateCount enableEnhancedCivicAnswers frequencyPenalty imageConfig logprobs
        mediaResolution presencePenalty responseLogprobs responseModalities routingConfig seed speechConfig topK topP`),
    })
    .optional(),
  ...unread("cachedContent labels model modelArmorConfig safetySettings serviceTier store"),
});

export type GenerateRequest = z.infer<typeof generateRequest>;
export type Content = GenerateRequest["contents"][number];

export function readGenerateRequest(request: ApiRequest, value: unknown): GenerateRequest {
  return read(request, generateRequest, normalised(value));
}

/** Fields whose keys are the caller's own. */
const CALLERS_OWN = new Set(["args", "response", "labels", "parametersJsonSchema", "responseJsonSchema"]);

/** Protobuf's JSON takes snake_case as well as camelCase, and null for an absent field. */
export function normalised(value: unknown, keepKeys = false): unknown {
  if (Array.isArray(value)) return value.map((element) => normalised(element));
  if (!isObject(value)) return value;
  const fields = Object.entries(value).filter(([, inner]) => inner !== null);
  return Object.fromEntries(
    fields.map(([key, inner]) => {
      if (keepKeys) return [key, normalised(inner)];
      const camel = key.replace(/_([a-z])/g, (_match, letter: string) => letter.toUpperCase());
      return [camel, CALLERS_OWN.has(camel) ? inner : normalised(inner, camel === "properties")];
    }),
  );
}

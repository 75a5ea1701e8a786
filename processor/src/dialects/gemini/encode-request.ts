import type { Conversation, MediaPart, Part, Reasoning, ToolChoice, Turn } from "../../canonical/request.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import type { Job } from "../codec.ts";
import { lackCacheMarksAndCitations, splitSystem } from "../shared/legalise.ts";
import type { Losses } from "../shared/losses.ts";
import { joinText, lackMedia } from "../shared/media.ts";
import { toolSchema } from "../shared/schema.ts";
import { budgetOf, levelOf, stopSequences } from "../shared/settings.ts";
import { argumentsObject } from "../shared/tools.ts";
import { responseSchema } from "./schema.ts";

/** What Google documents for a call that was not Gemini's own, where Gemini 3 demands a signature. */
export const PLACEHOLDER_SIGNATURE = Buffer.from("skip_thought_signature_validator").toString("base64");

const MAX_STOP_SEQUENCES = 5;
/** The most that every thinking model takes. */
const MAX_BUDGET = 24_576;
const MODES = { auto: "AUTO", none: "NONE", required: "ANY" };

export function encode(conversation: Conversation, job: Job): JsonObject {
  const { tools, toolChoice, format, sampling, reasoning, oneCallAtATime, user } = conversation;
  const { losses, target } = job;
  lackCacheMarksAndCitations(conversation, job);
  for (const hint of [oneCallAtATime, user]) if (hint) losses.hint(hint.path);
  for (const tool of tools) if (tool.strict) losses.hint(`${tool.path}.strict`);
  const { system, spoken } = splitSystem(conversation);
  const names = new Map<string, string>();
  const declarations = tools.map((tool) => ({
    name: tool.name,
    description: tool.description,
    parametersJsonSchema: toolSchema(tool),
  }));
  const prompt = {
    systemInstruction:
      system.length > 0 ? { parts: system.flatMap((part) => encodePart(part, names, losses)) } : undefined,
    contents: spoken.map((turn) => encodeTurn(turn, names, losses)),
    tools: tools.length > 0 ? [{ functionDeclarations: declarations }] : undefined,
  };
  if (job.counting) {
    const isFlat = !prompt.systemInstruction && !prompt.tools;
    return isFlat ? prompt : { generateContentRequest: { model: `models/${target.model}`, ...prompt } };
  }
  return {
    ...prompt,
    toolConfig: toolChoice && { functionCallingConfig: encodeChoice(toolChoice) },
    generationConfig: {
      temperature: sampling.temperature?.value,
      topP: sampling.top_p?.value,
      topK: sampling.top_k?.value,
      seed: sampling.seed?.value,
      // Some models refuse a penalty even of zero.
      presencePenalty: sampling.presence_penalty?.value || undefined,
      frequencyPenalty: sampling.frequency_penalty?.value || undefined,
      stopSequences: stopSequences(conversation, MAX_STOP_SEQUENCES, losses),
      responseMimeType: format && "application/json",
      responseJsonSchema: format?.schema && responseSchema(format.schema),
      thinkingConfig: reasoning && encodeThinking(reasoning, job),
    },
  };
}

/** `names` gathers each call's name by its id, since a result must repeat it. */
function encodeTurn({ role, parts }: Turn, names: Map<string, string>, losses: Losses): JsonObject {
  const encoded = parts.flatMap((part) => encodePart(part, names, losses));
  if (role === "assistant") {
    const first = encoded.findIndex((part) => part.functionCall);
    const call = encoded[first];
    const signed =
      call && !call.thoughtSignature
        ? encoded.with(first, { ...call, thoughtSignature: PLACEHOLDER_SIGNATURE })
        : encoded;
    return { role: "model", parts: signed };
  }
  // Media inside a response is for Gemini 3 only. Beside the responses, every model takes it.
  return {
    role,
    parts: [...encoded.filter((part) => part.functionResponse), ...encoded.filter((part) => !part.functionResponse)],
  };
}

function encodePart(part: Part, names: Map<string, string>, losses: Losses): JsonObject[] {
  switch (part.type) {
    case "text":
      return [{ text: part.text }];
    case "media":
      return [encodeMedia(part, losses)];
    case "reasoning":
      return [{ text: part.text, thought: true, thoughtSignature: part.signature?.value }];
    case "tool-call":
      names.set(part.id, part.name);
      return [
        {
          functionCall: { name: part.name, args: argumentsObject(part.arguments) },
          thoughtSignature: part.signature?.value,
        },
      ];
    case "tool-result": {
      const response = { [part.isError ? "error" : "output"]: joinText(part.content) };
      const media = part.content.filter((each) => each.type === "media").map((each) => encodeMedia(each, losses));
      return [{ functionResponse: { name: names.get(part.callId), response } }, ...media];
    }
  }
}

function encodeMedia(media: MediaPart, losses: Losses): JsonObject {
  const { mediaType: mimeType, url } = media;
  if (media.detail && media.detail !== "auto") losses.hint(`${media.path}.detail`);
  if (url === undefined) return { inlineData: { mimeType, data: media.base64 } };
  return /^(https?|gs):/i.test(url) ? { fileData: { mimeType, fileUri: url } } : { text: lackMedia(media, losses) };
}

function encodeChoice(choice: ToolChoice): JsonObject {
  return typeof choice === "object" ? { mode: "ANY", allowedFunctionNames: [choice.name] } : { mode: MODES[choice] };
}

function encodeThinking(reasoning: Reasoning, { target, maxOutputTokens = Number.POSITIVE_INFINITY }: Job): JsonObject {
  const includeThoughts = (reasoning.shown && reasoning.effort !== "none") || undefined;
  if (target.capabilities.thinking === "effort") {
    const level = levelOf(reasoning);
    // The first models with levels have only these two.
    return { includeThoughts, thinkingLevel: level && (level === "low" ? "LOW" : "HIGH") };
  }
  const budget = budgetOf(reasoning);
  // Thoughts count against the output cap, and must leave room for the answer.
  const fitted = budget && budget >= maxOutputTokens ? Math.max(512, Math.floor(maxOutputTokens / 2)) : budget;
  return { includeThoughts, thinkingBudget: fitted && Math.min(fitted, MAX_BUDGET) };
}

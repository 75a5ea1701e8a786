import { type ApiRequest, refuse } from "../api.ts";
import { firstRepeated, subschemas } from "../shape.ts";
import type { Content, GenerateRequest } from "./request.ts";

const PLACEHOLDERS = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"].flatMap((words) => [
  words,
  btoa(words),
]);
const NOT_DATA = ["thought", "thoughtSignature", "mediaResolution", "partMetadata", "videoMetadata"];

export function checkGenerate(request: ApiRequest, model: string, body: GenerateRequest): void {
  checkConfig(model, body);
  const turns = turnsOf(body.contents);
  checkPairs(turns);
  checkSignatures(request, model, turns);
  for (const [index, { parts }] of body.contents.entries()) {
    if (parts.every((part) => Object.keys(part).filter((key) => !NOT_DATA.includes(key)).length === 1)) continue;
    refuse(`contents[${index}].parts: required oneof field 'data' must have one initialized field`);
  }
}

function checkConfig(model: string, { generationConfig: config = {}, tools = [], toolConfig }: GenerateRequest): void {
  const { thinkingBudget, thinkingLevel } = config.thinkingConfig ?? {};
  if (thinkingBudget !== undefined && thinkingLevel)
    refuse("You can only set only one of thinking budget and thinking level.");
  if (thinkingBudget === 0 && model.includes("-pro"))
    refuse("Budget 0 is invalid. This model only works in thinking mode.");
  if ((config.responseJsonSchema ?? config.responseSchema) && !config.responseMimeType) {
    refuse("A response schema needs a response mime type such as 'application/json'.");
  }
  for (const schema of subschemas(config.responseJsonSchema)) {
    const beside = schema.$ref !== undefined && Object.keys(schema).find((key) => !key.startsWith("$"));
    if (beside) refuse(`responseJsonSchema: '${beside}' may not be set beside '$ref'.`);
  }
  const declarations = tools.flatMap((tool) => tool.functionDeclarations ?? []);
  const repeated = firstRepeated(declarations.map(({ name }) => name));
  if (repeated) refuse(`Duplicate function declaration found: ${repeated}`);
  if (declarations.some((each) => each.parameters && each.parametersJsonSchema)) {
    refuse("parameters and parametersJsonSchema are mutually exclusive.");
  }
  if (toolConfig?.functionCallingConfig?.mode?.toUpperCase() === "ANY" && declarations.length === 0) {
    refuse("Function calling config is set without function_declarations.");
  }
}

/** The SDK's chats keep a streamed answer as one content for each chunk. */
function turnsOf(contents: readonly Content[]): Content[] {
  const turns: Content[] = [];
  for (const { role, parts } of contents) {
    const last = turns.at(-1);
    if (role === "model" && last?.role === "model") last.parts.push(...parts);
    else turns.push({ role, parts: [...parts] });
  }
  return turns;
}

function checkPairs(contents: readonly Content[]): void {
  let calls = 0;
  for (const { role, parts } of contents) {
    const responses = parts.filter((part) => part.functionResponse).length;
    if (responses !== calls) {
      refuse(
        "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.",
      );
    }
    calls = role === "model" ? parts.filter((part) => part.functionCall).length : 0;
  }
}

function checkSignatures({ account, vendor }: ApiRequest, model: string, contents: readonly Content[]): void {
  const turnStart = contents.findLastIndex(
    ({ role, parts }) => role !== "model" && !parts.some((part) => part.functionResponse),
  );
  for (const [index, { parts }] of contents.entries()) {
    for (const { thoughtSignature: signature, functionCall } of parts) {
      if (!signature || PLACEHOLDERS.includes(signature)) continue;
      if (!account.hasSigned(vendor, functionCall?.name ?? "", signature)) refuse("Corrupted thought signature.");
    }
    const firstCall = parts.find((part) => part.functionCall);
    if (index > turnStart && firstCall && !firstCall.thoughtSignature && /gemini-[3-9]/.test(model)) {
      refuse(`Function call is missing a thought_signature in functionCall parts, position ${index + 1}.`);
    }
  }
}

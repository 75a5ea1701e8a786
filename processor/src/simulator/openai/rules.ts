import { z } from "zod";
import { type ApiRequest, refuse } from "../api.ts";
import { isObject, subschemas } from "../shape.ts";

export const functionName = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/);

/** On Azure's older paths the deployment stands in for the model. */
export function modelOf(request: ApiRequest, model: string | undefined): string {
  return request.params.deployment ?? model ?? refuse("you must provide a model parameter", { param: "model" });
}

export function isReasoningModel(model: string): boolean {
  return /^(o\d|gpt-5)/.test(model) && !model.includes("-chat");
}

/** From GPT-5.1 on, reasoning is off unless it is asked for, and sampling works while it is off. */
export function checkSampling(model: string, effort: unknown, temperature: number | null | undefined): void {
  const reasons = isReasoningModel(model) && (effort ?? (/^gpt-5\.\d/.test(model) ? "none" : "medium")) !== "none";
  if (reasons && (temperature ?? 1) !== 1) {
    const details = { param: "temperature", code: "unsupported_parameter" };
    refuse("Unsupported parameter: 'temperature' is not supported with this model.", details);
  }
}

export function checkSchema(schema: unknown, strict: boolean | null | undefined, param: string): void {
  const invalid = (why: string): never => refuse(`Invalid schema for '${param}': ${why}.`, { param });
  if (!isObject(schema)) return;
  if ((strict || schema.type !== undefined) && schema.type !== "object") invalid("the root must be of type 'object'");
  if (!strict) return;
  for (const { type, properties, required, additionalProperties } of subschemas(schema)) {
    if (![type].flat().includes("object")) continue;
    if (additionalProperties !== false) invalid("'additionalProperties' is required to be supplied and to be false");
    const names = Object.keys(isObject(properties) ? properties : {});
    const missing = names.find((name) => !(Array.isArray(required) && required.includes(name)));
    if (missing !== undefined) invalid(`'required' must include every key in properties. Missing '${missing}'`);
  }
}

export function checkMentionsJson(conversation: unknown, param: string): void {
  if (/json/i.test(JSON.stringify(conversation))) return;
  refuse(`'${param}' must contain the word 'json' in some form, to use a format of type 'json_object'.`, { param });
}

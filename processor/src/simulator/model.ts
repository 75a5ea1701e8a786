import type { ApiRequest } from "./api.ts";
import type { Behaviour, Tokens } from "./behaviour.ts";
import { exampleOf } from "./example.ts";

export interface Tool {
  readonly name: string;
  readonly schema?: unknown;
}

/** The little that the pretend model reads of a request. */
export interface Question {
  /** The last thing that the user said. */
  readonly prompt: string;
  /** The tools that may be called: none if the request forbids it, one if it names one. */
  readonly tools: readonly Tool[];
  readonly mustCall: boolean;
  /** The results that have come since the model last spoke. */
  readonly toolResults: readonly string[];
  readonly thinks: boolean;
  readonly outputSchema?: unknown;
  readonly maxTokens?: number | null;
}

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly arguments: string;
}

export interface Answer {
  readonly reasoning: readonly string[];
  readonly text: readonly string[];
  readonly toolCalls: readonly ToolCall[];
  readonly stop: string;
  readonly tokens: Tokens;
}

const LABEL = "[Sluice simulator]";
const QUOTED_CHARACTERS = 500;
const BYTES_PER_TOKEN = 4;
/** More tools than this are an agent's real toolbox, in which a call made at random could do harm. */
const MAX_TOOLS_TO_TRY = 4;

export function answerTo(request: ApiRequest, question: Question, behaviour: Behaviour, callPrefix: string): Answer {
  const scripted = behaviour.text !== undefined || behaviour.toolCalls !== undefined;
  const content = scripted ? behaviour : improvise(question);
  const thought = question.thinks && !scripted ? "The simulator pretends to think." : [];
  const reasoning = piecesOf(behaviour.reasoning ?? thought);
  const whole = piecesOf(content.text ?? []);
  const text = scripted ? whole : whole.slice(0, Math.max((question.maxTokens ?? Infinity) - reasoning.length, 0));
  const toolCalls = (content.toolCalls ?? []).map((call, index) => ({
    id: call.id ?? `${callPrefix}${request.id.slice(4)}${index}`,
    name: call.name,
    arguments: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments ?? {}),
  }));
  const output = reasoning.length + text.length + toolCalls.flatMap((call) => fragmentsOf(call.arguments)).length;
  const reasoned = Math.min(reasoning.length, behaviour.usage?.output ?? Infinity);
  return {
    reasoning,
    text,
    toolCalls,
    stop: behaviour.stop ?? (toolCalls.length > 0 ? "tool" : text.length < whole.length ? "length" : "end"),
    tokens: tokensOf(request, { output, reasoning: reasoned, ...behaviour.usage }),
  };
}

function improvise(question: Question): Pick<Behaviour, "text" | "toolCalls"> {
  const tool = chooseTool(question);
  if (tool) return { toolCalls: [{ name: tool.name, arguments: JSON.stringify(exampleOf(tool.schema)) }] };
  if (question.outputSchema) return { text: JSON.stringify(exampleOf(question.outputSchema)) };
  if (question.toolResults.length > 0) {
    return { text: `${LABEL} The tool returned: ${quote(question.toolResults.join(", "))}` };
  }
  return { text: `${LABEL} No real model was called. You said: ${quote(question.prompt)}` };
}

function chooseTool({ tools, mustCall, toolResults, prompt }: Question): Tool | undefined {
  if (toolResults.length > 0 && !mustCall) return undefined;
  const named = tools.find((tool) => prompt.includes(tool.name));
  if (mustCall || tools.length <= MAX_TOOLS_TO_TRY) return named ?? tools[0];
  return undefined;
}

function quote(text: string): string {
  return text.slice(0, QUOTED_CHARACTERS).toWellFormed();
}

function piecesOf(text: string | readonly string[]): readonly string[] {
  return typeof text === "string" ? (text.match(/\s*\S+|\s+$/g) ?? []) : text;
}

/** Arguments are streamed in fragments that are not JSON by themselves. */
export function fragmentsOf(json: string): string[] {
  return json.match(/.{1,8}/gsu) ?? [];
}

export function tokensOf(request: ApiRequest, given: Partial<Tokens> = {}): Tokens {
  const input = Math.ceil(request.bytes.length / BYTES_PER_TOKEN);
  return { input, cacheRead: 0, cacheWrite: 0, cacheWriteHour: 0, output: 0, reasoning: 0, ...given };
}

export function allWrites(tokens: Tokens): number {
  return tokens.cacheWrite + tokens.cacheWriteHour;
}

export function allInput(tokens: Tokens): number {
  return tokens.input + tokens.cacheRead + allWrites(tokens);
}

/** The messages after the model's last turn. */
export function sinceLast<T>(messages: readonly T[], isModelTurn: (message: T) => boolean): T[] {
  return messages.slice(messages.findLastIndex(isModelTurn) + 1);
}

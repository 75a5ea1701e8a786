import { type ApiRequest, type Frame, freeJob, type Job, refuse, type StreamFormat } from "../api.ts";
import type { Tokens } from "../behaviour.ts";
import { EVENT_STREAM, namedEvent } from "../json.ts";
import { allInput, answerTo, type Question, sinceLast, tokensOf } from "../model.ts";
import { textOf } from "../shape.ts";
import { CREATED, inputDetailsOf } from "./chat.ts";
import { itemsOf, type OutputItem, type Step } from "./responses-items.ts";
import { type Item, type ResponsesRequest, readResponsesRequest } from "./responses-request.ts";
import { errorOf } from "./vendor.ts";

const INCOMPLETE: Record<string, string> = { length: "max_output_tokens", filter: "content_filter" };

export function acceptResponses(request: ApiRequest): Job {
  const body = readResponsesRequest(request);
  const question = questionOf(body);
  const opening = {
    id: `resp_${request.id.slice(4)}`,
    object: "response",
    created_at: CREATED,
    status: "in_progress",
    model: body.model,
    previous_response_id: body.previous_response_id ?? null,
    store: body.store ?? true,
    output: [],
    error: null,
    incomplete_details: null,
    usage: null,
  };
  return {
    model: body.model,
    stream: body.stream ?? false,
    prompt: question.prompt,
    reply(behaviour) {
      const answer = answerTo(request, question, behaviour, "call_");
      const { tokens, stop } = answer;
      const items = [...itemsOf(request, body, answer)];
      const completed = stop === "end" || stop === "tool";
      const response = {
        ...opening,
        status: completed ? "completed" : "incomplete",
        incomplete_details: completed ? null : { reason: INCOMPLETE[stop] ?? stop },
        output: items.map(({ whole }) => whole),
        usage: behaviour.omitUsage ? null : usageOf(tokens),
      };
      if (response.store) request.account.responses.set(response.id, response);
      if (!body.stream) return { tokens, body: JSON.stringify(response) };
      const steps: Step[] = [
        ["structure", "created", { response: opening }],
        ["structure", "in_progress", { response: opening }],
        ...items.flatMap(stepsOf),
        ["finish", response.status, { response }],
      ];
      return { tokens, format: formatFor(opening), frames: steps.map(frameOf) };
    },
  };
}

export function acceptInputTokens(request: ApiRequest): Job {
  const { model } = readResponsesRequest(request);
  return freeJob(model, { object: "response.input_tokens", input_tokens: tokensOf(request).input });
}

export function acceptCompaction(request: ApiRequest): Job {
  const id = request.id.slice(4);
  const output = [{ id: `cmp_${id}`, type: "compaction", encrypted_content: request.account.sign(request.vendor, id) }];
  return {
    model: readResponsesRequest(request).model,
    reply(behaviour) {
      const tokens = tokensOf(request, { output: 1, ...behaviour.usage });
      const head = { id: `resp_${id}`, object: "response.compaction", created_at: CREATED };
      return { tokens, body: JSON.stringify({ ...head, output, usage: usageOf(tokens) }) };
    },
  };
}

/** Retrieves, cancels or deletes a stored response, or lists its input, which is not kept. */
export function acceptStored({ account, method, params: { id = "", action } }: ApiRequest): Job {
  const response = account.responses.get(id) ?? refuse(`Response with id '${id}' not found.`, { status: 404 });
  if (action === "input_items") return freeJob("", { object: "list", data: [], has_more: false });
  if (method !== "DELETE") return freeJob("", response);
  account.responses.delete(id);
  return freeJob("", { id, object: "response.deleted", deleted: true });
}

function stepsOf({ whole, empty, steps }: OutputItem, output_index: number): Step[] {
  return [
    [whole.call_id ? "output" : "structure", "output_item.added", { output_index, item: empty }],
    ...steps.map(([role, type, fields]): Step => [role, type, { item_id: whole.id, output_index, ...fields }]),
    ["structure", "output_item.done", { output_index, item: whole }],
  ];
}

function frameOf([role, type, fields]: Step, sequence_number: number): Frame {
  const event = { type: `response.${type}`, sequence_number, ...fields };
  return { role, data: namedEvent(event) };
}

function formatFor(opening: object): StreamFormat {
  return {
    ...EVENT_STREAM,
    failure(problem, sent) {
      const error = errorOf(problem);
      const response = {
        ...opening,
        status: "failed",
        error: { code: error.code ?? error.type, message: error.message },
      };
      const events = [
        { type: "error", sequence_number: sent, error },
        { type: "response.failed", sequence_number: sent + 1, response },
      ];
      return events.map(namedEvent).join("");
    },
  };
}

function questionOf(body: ResponsesRequest): Question {
  const { items, tool_choice: choice } = body;
  const forced = typeof choice === "object" ? choice?.name : undefined;
  const format = body.text?.format;
  const isModelTurn = (item: Item): boolean => "name" in item || (item.type === "message" && item.role === "assistant");
  return {
    prompt: textOf(items.filter((item) => item.type === "message").findLast(({ role }) => role === "user")?.content),
    tools: (choice === "none" ? [] : body.callable)
      .filter(({ name }) => name === (forced ?? name))
      .map((tool) => ({ name: tool.name, schema: tool.type === "function" ? tool.parameters : { type: "string" } })),
    mustCall: choice === "required" || forced !== undefined,
    toolResults: sinceLast(items, isModelTurn).flatMap((item) => ("output" in item ? [textOf(item.output)] : [])),
    thinks: Boolean(body.reasoning) && body.reasoning?.effort !== "none",
    outputSchema: format?.type === "json_schema" ? format.schema : format?.type === "json_object" && {},
    maxTokens: body.max_output_tokens,
  };
}

function usageOf(tokens: Tokens): object {
  return {
    input_tokens: allInput(tokens),
    input_tokens_details: inputDetailsOf(tokens),
    output_tokens: tokens.output,
    output_tokens_details: { reasoning_tokens: tokens.reasoning },
    total_tokens: allInput(tokens) + tokens.output,
  };
}

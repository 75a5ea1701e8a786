import { type ApiRequest, refuse } from "../api.ts";
import type { ToolCall } from "../model.ts";
import type { MessagesRequest } from "./request.ts";

// In a thread the server holds the conversation, and a request brings only the new turn. The SDKs' tool runners use
// one by default. Of the history, only the last tool calls bear on what is legal next.

export function withHistory({ account }: ApiRequest, body: MessagesRequest): MessagesRequest {
  if (body.thread?.type !== "continue") return body;
  const calls = account.threads.get(body.thread.previous_message_id);
  if (!calls) refuse("No thread was found for `previous_message_id`.", { status: 404, code: "thread_not_found" });
  if (calls.length === 0) return body;
  const content = calls.map(({ id, name }) => ({ type: "tool_use" as const, id, name, input: {} }));
  return { ...body, messages: [{ role: "assistant", content }, ...body.messages] };
}

export function remember({ account }: ApiRequest, body: MessagesRequest, id: string, calls: readonly ToolCall[]): void {
  if (body.thread) account.threads.set(id, calls);
}

export interface Reply {
  serial: number;
  model: string;
  inputTokens: number;
  outputTokens: number;
}

/** One API's answers, with the fields that the real one sends, so that frames have their real size. */
export interface Format {
  roles: string[];
  whole(reply: Reply, text: string): object;
  streamed(reply: Reply): { opening: string; frame: (text: string) => string; closing: string };
}

/** Frames differ only in their text, so the rest is encoded once: the provider shares its cores with the gateway. */
function framesLike(sample: string): (text: string) => string {
  const [before, after] = sample.split('"TEXT"');
  return (text) => `${before}${JSON.stringify(text)}${after}`;
}

function completion(reply: Reply, object: string, choice: object | undefined, withUsage: boolean): object {
  const usage = {
    prompt_tokens: reply.inputTokens,
    completion_tokens: reply.outputTokens,
    total_tokens: reply.inputTokens + reply.outputTokens,
    prompt_tokens_details: { cached_tokens: 0, audio_tokens: 0 },
    completion_tokens_details: { reasoning_tokens: 0, audio_tokens: 0 },
  };
  return {
    id: `chatcmpl-${String(reply.serial).padStart(29, "0")}`,
    object,
    created: 1_800_000_000,
    model: reply.model,
    service_tier: "default",
    system_fingerprint: "fp_bench00000",
    choices: choice ? [{ index: 0, logprobs: null, finish_reason: null, ...choice }] : [],
    usage: withUsage ? usage : null,
  };
}

const chat: Format = {
  roles: ["system", "developer", "user", "assistant", "tool"],
  whole(reply, content) {
    const choice = { message: { role: "assistant", content, refusal: null }, finish_reason: "stop" };
    return completion(reply, "chat.completion", choice, true);
  },
  streamed(reply) {
    const chunk = (choice?: object) =>
      `data: ${JSON.stringify(completion(reply, "chat.completion.chunk", choice, !choice))}\n\n`;
    return {
      opening: chunk({ delta: { role: "assistant", content: "", refusal: null } }),
      frame: framesLike(chunk({ delta: { content: "TEXT" } })),
      closing: `${chunk({ delta: {}, finish_reason: "stop" })}${chunk()}data: [DONE]\n\n`,
    };
  },
};

function message({ serial, model, inputTokens, outputTokens }: Reply, text?: string) {
  const cache = { cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
  return {
    id: `msg_${String(serial).padStart(24, "0")}`,
    type: "message",
    role: "assistant",
    model,
    content: text ? [{ type: "text", text }] : [],
    stop_reason: text ? "end_turn" : null,
    stop_sequence: null,
    usage: { input_tokens: inputTokens, ...cache, output_tokens: outputTokens },
  };
}

function events(...list: { type: string; [field: string]: unknown }[]): string {
  return list.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
}

const messages: Format = {
  roles: ["user", "assistant"],
  whole: message,
  streamed: (reply) => ({
    opening: events(
      { type: "message_start", message: message({ ...reply, outputTokens: 1 }) },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "ping" },
    ),
    frame: framesLike(events({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "TEXT" } })),
    closing: events(
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn", stop_sequence: null }, usage: message(reply).usage },
      { type: "message_stop" },
    ),
  }),
};

export const FORMATS: Record<string, Format> = { "/v1/chat/completions": chat, "/v1/messages": messages };

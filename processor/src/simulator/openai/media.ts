import { z } from "zod";
import { type ApiRequest, type Job, refuse } from "../api.ts";
import { tokensOf } from "../model.ts";
import { read } from "../shape.ts";
import { CREATED } from "./chat.ts";
import { modelOf } from "./rules.ts";

/** A transparent PNG of one pixel. */
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=";
const TOKENS_PER_IMAGE = 272;
const SILENCE = Buffer.alloc(4800);
const TRANSCRIPT = "[Sluice simulator] No real model listened.";
const model = z.string().optional();

export function acceptImages(request: ApiRequest): Job {
  const schema = z.object({ model, prompt: z.string().min(1), n: z.int().min(1).max(10).nullish() });
  const body = read(request, schema, request.body);
  const data = Array.from({ length: body.n ?? 1 }, () => ({ b64_json: PIXEL }));
  return tokenJob(request, body.model, data.length * TOKENS_PER_IMAGE, { created: CREATED, data });
}

export function acceptImageEdit(request: ApiRequest): Job {
  return tokenJob(request, modelInForm(request), TOKENS_PER_IMAGE, { created: CREATED, data: [{ b64_json: PIXEL }] });
}

export function acceptTranscription(request: ApiRequest): Job {
  return tokenJob(request, modelInForm(request), TRANSCRIPT.split(" ").length, { text: TRANSCRIPT }, "tokens");
}

export function acceptSpeech(request: ApiRequest): Job {
  const body = read(request, z.object({ model, input: z.string().min(1).max(4096), voice: z.unknown() }), request.body);
  return {
    model: modelOf(request, body.model),
    prompt: body.input,
    reply: () => ({ tokens: tokensOf(request, { input: 0 }), headers: { "content-type": "audio/pcm" }, body: SILENCE }),
  };
}

function tokenJob(request: ApiRequest, named: string | undefined, output: number, body: object, type?: string): Job {
  return {
    model: modelOf(request, named),
    reply(behaviour) {
      const tokens = tokensOf(request, { output, ...behaviour.usage });
      const usage = {
        type,
        input_tokens: tokens.input,
        output_tokens: tokens.output,
        total_tokens: tokens.input + tokens.output,
      };
      return { tokens, body: JSON.stringify({ ...body, usage: behaviour.omitUsage ? undefined : usage }) };
    },
  };
}

function modelInForm({ headers, bytes }: ApiRequest): string | undefined {
  const boundary = /^multipart\/form-data;.*boundary="?([^";]+)/.exec(headers["content-type"] ?? "")?.[1];
  if (!boundary || !bytes.includes(`\r\n--${boundary}--`)) refuse("Could not parse multipart form");
  return /; name="model"\r\n(?:.+\r\n)*\r\n(.*)\r\n/.exec(bytes.toString("latin1"))?.[1];
}

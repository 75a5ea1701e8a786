import { z } from "zod";
import { claudeJob, readHosted, SERVER_SENT } from "../anthropic/messages.ts";
import { anthropic } from "../anthropic/vendor.ts";
import { type ApiRequest, freeJob, type Job, type Vendor } from "../api.ts";
import { tokensOf } from "../model.ts";
import { read } from "../shape.ts";
import { errorBody, vertex } from "./vendor.ts";

/** Google's front end words the errors about access and quota, and Anthropic's the rest. */
const GOOGLES_OWN = [401, 403, 404, 429];

export const vertexClaude: Vendor = {
  ...vertex,
  requestIdHeader: anthropic.requestIdHeader,
  errorBody: (problem, id) =>
    GOOGLES_OWN.includes(problem.status) ? errorBody(problem) : anthropic.errorBody(problem, id),
};

export function acceptVertexClaude(request: ApiRequest): Job {
  const body = readHosted(request, request.body, "vertex");
  return claudeJob(request, request.params.model ?? "", body, body.stream ? SERVER_SENT : undefined);
}

export function acceptVertexCount(request: ApiRequest): Job {
  const { model } = read(request, z.object({ model: z.string(), messages: z.array(z.unknown()) }), request.body);
  return freeJob(model, { input_tokens: tokensOf(request).input });
}

/** One bounded HTTP request to a service that answers in JSON: an identity provider, Vault or KMS. */
import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { codeOf, UserError } from "../base/errors.ts";
import { readTextFile } from "../base/text-file.ts";
import type { HeaderMap } from "../wire/http.ts";

export interface JsonRequest {
  readonly headers?: HeaderMap;
  /** With one, the request is a POST. */
  readonly body?: string;
  /** PEM file of the authorities to trust in place of the system's. */
  readonly caFile?: string;
}

export interface JsonReply {
  readonly status: number;
  /** Undefined if the body is not JSON. */
  readonly json: unknown;
}

const TIMEOUT_MS = 5000;
const MAX_BYTES = 1024 * 1024;

/** Follows no redirect, which would take credentials elsewhere. Its errors hold nothing that was sent or received. */
export async function requestJson(url: string, { headers, body, caFile }: JsonRequest = {}): Promise<JsonReply> {
  const { protocol, origin } = new URL(url);
  const ca = caFile && readTextFile(caFile, MAX_BYTES);
  const given = Object.entries(headers ?? {}).filter(([, value]) => value !== undefined);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const request = (protocol === "https:" ? secureRequest : plainRequest)(url, {
      method: body === undefined ? "GET" : "POST",
      headers: { accept: "application/json", "user-agent": "sluice", ...Object.fromEntries(given) },
      ca,
      signal,
    });
    // A failure after the reply has begun also ends the reading of its body, and is reported there.
    request.on("error", () => {});
    const [reply] = (await once(request.end(body), "response")) as [IncomingMessage];
    return { status: reply.statusCode ?? 0, json: parse(await readBounded(reply)) };
  } catch (error) {
    if (signal.aborted) throw new UserError(`${origin} did not answer within ${TIMEOUT_MS / 1000} s`);
    if (error instanceof RangeError) throw new UserError(`${origin} answered with more than ${MAX_BYTES} bytes`);
    throw new UserError(`${origin} cannot be reached (${codeOf(error) ?? "no reason given"})`);
  }
}

async function readBounded(reply: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of reply) {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw new RangeError();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `provider.ts PORT` answers orders. Unlike the simulator it does the least it can, to leave the cores to the gateway. */
import { createServer, type ServerResponse } from "node:http";
import { answerOf, readOrder, tokenOf } from "./order.ts";
import { FORMATS } from "./provider-formats.ts";

/** Parsing more would stall the small calls that are timed beside a large one. */
const MAX_PARSED_BYTES = 2 ** 20;

function answer(path: string, body: Buffer, response: ServerResponse): void {
  const format = FORMATS[path];
  if (!format) throw new Error(`nothing is served at ${path}`);
  const order = readOrder(body);
  const request = body.length > MAX_PARSED_BYTES ? { model: "bench", messages: [] } : JSON.parse(body.toString());
  if (body.length < 0.9 * order.bytes) throw new Error("more than a tenth of the request was lost");
  if ((request.tools?.length ?? 0) !== order.tools) throw new Error("a tool was lost");
  if (!request.messages.every(({ role }: { role: string }) => format.roles.includes(role))) {
    throw new Error("a message has a role that this API lacks");
  }

  const { serial, tokens } = order;
  const reply = { serial, model: request.model, inputTokens: body.length >> 2, outputTokens: tokens };
  if (!request.stream) return sendJson(response, 200, format.whole(reply, answerOf(serial, tokens)));

  const { opening, frame, closing } = format.streamed(reply);
  response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache" });
  response.write(opening + frame(tokenOf(serial, 0)));
  let sent = 1;
  const pacer = setInterval(() => {
    if (sent < tokens) return void response.write(frame(tokenOf(serial, sent++)));
    clearInterval(pacer);
    response.end(closing);
  }, order.frameGapMs);
  response.on("close", () => clearInterval(pacer));
}

function sendJson(response: ServerResponse, status: number, value: object): void {
  response.statusCode = status;
  response.setHeader("content-type", "application/json").end(JSON.stringify(value));
}

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  const chunks: Buffer[] = [];
  request.on("data", (chunk: Buffer) => chunks.push(chunk));
  request.on("end", () => {
    try {
      answer(request.url?.split("?")[0] ?? "", Buffer.concat(chunks), response);
    } catch (error) {
      sendJson(response, 400, { type: "error", error: { type: "invalid_request_error", message: String(error) } });
    }
  });
});
server.listen({ host: "127.0.0.1", port: Number(process.argv[2]), backlog: 8192 });

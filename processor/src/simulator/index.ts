import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { createSecureServer, type Http2ServerRequest } from "node:http2";
import type { AddressInfo, Server, Socket } from "node:net";
import { type Clock, systemClock } from "../base/clock.ts";
import { Account, type AccountOptions } from "./account.ts";
import { Connection, type ServerReply } from "./connection.ts";
import { type Arrival, Provider, type Script } from "./provider.ts";
import type { BillLine, SeenRequest } from "./records.ts";

export type { Behaviour, Fault, Moment, Problem, Tokens } from "./behaviour.ts";
export { Gate } from "./gate.ts";
export type { BillLine, Script, SeenRequest };

export interface SimulatorOptions extends AccountOptions {
  /** The default is a free port on 127.0.0.1. */
  readonly host?: string;
  readonly port?: number;
  /** PEM text. With it, the simulator speaks HTTP/2 and HTTP/1.1 over TLS. */
  readonly tls?: { readonly cert: string | Buffer; readonly key: string | Buffer };
  /** The standing behaviour, which `reset` restores. */
  readonly behaviour?: Script;
  readonly clock?: Clock;
}

export interface Simulator {
  /** The origin. OpenAI's base URL is this with `/v1`. */
  readonly url: string;
  readonly port: number;
  /** Queues one script for each of the next legal requests. */
  next(...scripts: Script[]): void;
  /** Sets what happens while the queue is empty. */
  always(script: Script): void;
  /** Forgets scripts, requests, counts and the bill. */
  reset(): void;
  readonly requests: readonly SeenRequest[];
  readonly bill: readonly BillLine[];
  readonly received: number;
  readonly cancelled: number;
  readonly open: number;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 64 * 2 ** 20;
const BACKLOG = 8192;
const HTTP2_MEMORY_MB = 512;

export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const { host = "127.0.0.1", tls, behaviour = {}, clock = systemClock } = options;
  const provider = new Provider(new Account(`sim${randomBytes(4).toString("hex")}`, options), clock);
  provider.standing = behaviour;

  function onRequest(request: IncomingMessage | Http2ServerRequest, response: ServerReply): void {
    const connection = new Connection(response);
    receive(request)
      .then((arrival) => provider.serve(arrival, connection))
      .catch(() => connection.cut("reset"));
  }

  // Idle connections stay open: closing one just as a proxy reuses it would be a fault that nobody scripted.
  const server: Server = tls
    ? createSecureServer({ ...tls, allowHTTP1: true, maxSessionMemory: HTTP2_MEMORY_MB }, onRequest)
    : createServer({ keepAliveTimeout: 0 }, onRequest);
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  await once(server.listen({ host, port: options.port ?? 0, backlog: BACKLOG }), "listening");

  const { port } = server.address() as AddressInfo;
  const { records } = provider;
  return {
    url: `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${port}`,
    port,
    next: (...scripts) => void provider.queue.push(...scripts),
    always(script) {
      provider.standing = script;
    },
    reset() {
      provider.queue.length = 0;
      provider.standing = behaviour;
      records.clear();
    },
    requests: records.requests,
    bill: records.bill,
    get received() {
      return records.received;
    },
    get cancelled() {
      return records.cancelled;
    },
    get open() {
      return records.open;
    },
    close() {
      for (const socket of sockets) socket.destroy();
      return new Promise((closed) => server.close(() => closed()));
    },
  };
}

async function receive(request: IncomingMessage | Http2ServerRequest): Promise<Arrival> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  const bytes = size <= MAX_BODY_BYTES ? Buffer.concat(chunks) : undefined;
  return { method: request.method ?? "GET", url: request.url ?? "/", headers, bytes };
}

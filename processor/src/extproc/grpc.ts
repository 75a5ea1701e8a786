import { rmSync } from "node:fs";
import { Server, ServerCredentials, type ServerDuplexStream, status } from "@grpc/grpc-js";
import { messageOf, UserError } from "../base/errors.ts";
import { type Address, formatAddress } from "../config/values.ts";
import { ExternalProcessor } from "../gen/envoy/service/ext_proc/v3/external_processor_pb.ts";
import type { EnvoyStream } from "./answer.ts";

export interface StreamListener {
  message(bytes: Buffer): void;
  /** May be called more than once. */
  closed(): void;
}

const PROCESS_PATH = `/${ExternalProcessor.typeName}/${ExternalProcessor.method.process.name}`;
const UNLIMITED = 1e9;

/** Serves ext_proc on a Unix socket or a TCP address. */
export async function serveGrpc(
  listen: string | Address,
  accept: (stream: EnvoyStream) => StreamListener,
): Promise<Server> {
  const server = new Server({
    // A message holds one read of Envoy's, which its buffer limits bound. The default is 4 MiB.
    "grpc.max_receive_message_length": 256 * 2 ** 20,
    "grpc.enable_channelz": 0,
  });
  tuneHttp2(server);
  const asIs = (bytes: Buffer): Buffer => bytes;
  server.register(
    PROCESS_PATH,
    (call: ServerDuplexStream<Buffer, Buffer>) => converse(call, accept),
    asIs,
    asIs,
    "bidi",
  );

  // A killed worker leaves its socket file behind.
  if (typeof listen === "string") rmSync(listen, { force: true });
  const target = typeof listen === "string" ? `unix:${listen}` : formatAddress(listen);
  await new Promise<void>((resolve, reject) => {
    server.bindAsync(target, ServerCredentials.createInsecure(), (error) => {
      if (error === null) resolve();
      else reject(new UserError(`The processor cannot listen on ${target}: ${messageOf(error)}`));
    });
  });
  return server;
}

function converse(call: ServerDuplexStream<Buffer, Buffer>, accept: (stream: EnvoyStream) => StreamListener): void {
  // Never with status OK: Envoy takes that as leave to go on without us.
  const fail = (): void => void call.emit("error", { code: status.ABORTED, details: "The call was broken off." });
  const listener = accept({ send: (message) => void call.write(message), fail });
  call.on("data", (bytes: Buffer) => listener.message(bytes));
  call.on("cancelled", () => listener.closed());
  call.on("end", () => {
    listener.closed();
    fail();
  });
}

/** grpc-js has no public way to set these options of Node's HTTP/2 server. */
function tuneHttp2(server: Server): void {
  const options: unknown = Reflect.get(server, "commonServerOptions");
  if (typeof options !== "object" || options === null) throw new Error("grpc-js has moved its HTTP/2 options.");
  Object.assign(options, {
    // Envoy resets every stream at its end. Node takes that for a flood, and closes the connection with all its
    // calls about once in 1,000. Either option alone does nothing.
    streamResetBurst: UNLIMITED,
    streamResetRate: UNLIMITED,
    settings: { initialWindowSize: 2 ** 20 },
  });
}

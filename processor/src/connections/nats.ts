import type { ConnectionOptions, NatsConnection } from "nats";
import { messageOf, UserError } from "../base/errors.ts";
import type { Secret } from "../base/secret.ts";

export interface Nats {
  /** Connects on first use, and tries again on the next use if that fails. After that it reconnects by itself. */
  connection(): Promise<NatsConnection>;
  close(): Promise<void>;
}

const CONNECT_TIMEOUT_MS = 3000;
/** A server that is frozen keeps its sockets open. Two missed pings show it. */
const PING_INTERVAL_MS = 5000;

/** `addresses` are separated by commas. The first may carry `user:password@` or `token@`. */
export function openNats(addresses: Secret): Nats {
  const options = optionsOf(addresses);
  let connecting: Promise<NatsConnection> | undefined;
  let closed = false;
  const connect = async (): Promise<NatsConnection> => {
    const nats = await import("nats");
    try {
      const connection = await nats.connect(options);
      void connection.closed().then(() => {
        connecting = undefined;
      });
      return connection;
    } catch (error) {
      connecting = undefined;
      throw new UserError(`The server in "nats" cannot be used: ${messageOf(error)}.`);
    }
  };
  return {
    connection: () => (closed ? Promise.reject(new Error("NATS has been closed")) : (connecting ??= connect())),
    async close() {
      closed = true;
      await (await connecting?.catch(() => undefined))?.close();
    },
  };
}

function optionsOf(addresses: Secret): ConnectionOptions {
  const urls = addresses
    .reveal()
    .split(",")
    .map((address) => {
      const url = URL.parse(address.trim());
      if (url?.hostname && ["nats:", "tls:"].includes(url.protocol)) return url;
      throw new UserError('"nats" must be addresses such as nats://host:4222 or tls://host:4222, separated by commas.');
    });
  const user = decodeURIComponent(urls[0]?.username ?? "");
  const pass = decodeURIComponent(urls[0]?.password ?? "");
  return {
    name: "sluice",
    servers: urls.map((url) => url.host),
    ...(pass ? { user, pass } : user && { token: user }),
    ...(urls.some((url) => url.protocol === "tls:") && { tls: {} }),
    timeout: CONNECT_TIMEOUT_MS,
    pingInterval: PING_INTERVAL_MS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 500,
  };
}

import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Below the ephemeral range, where any outgoing connection could take the port before its server starts. */
const RANGE = [10_000, 32_000] as const;

/**
 * A TCP port on loopback that is this process's until it ends, even while no server listens on it.
 * The claim is the UDP port of the same number: other test processes see it, and it cannot be left behind.
 */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 1000; tries++) {
    const port = randomInt(...RANGE);
    const claim = createSocket("udp4").unref();
    try {
      await once(claim.bind({ port, address: "127.0.0.1", exclusive: true }), "listening");
      const probe = createServer();
      await once(probe.listen({ port, host: "127.0.0.1", exclusive: true }), "listening");
      await once(probe.close(), "close");
      return port;
    } catch {
      claim.close();
    }
  }
  throw new Error(`Found no free port from ${RANGE[0]} to ${RANGE[1]}`);
}

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1");
    socket.on("error", () => resolve(false));
    socket.on("connect", () => {
      socket.destroy();
      resolve(true);
    });
  });
}

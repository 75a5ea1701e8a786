import { crc32 } from "node:zlib";
import type { RouteRequest } from "./contract.ts";

/** A number that is the same for every turn of a conversation, on every replica. Undefined if nothing names one. */
export function conversationOf({ session, facts, app }: RouteRequest): number | undefined {
  const name = session ?? facts.session ?? facts.opening;
  return name?.length ? crc32(name, crc32(app.name)) : undefined;
}

/**
 * Weighted rendezvous hashing: the place with the lowest distance takes the conversation. Each distance ignores the
 * other places, so removing one moves only its own conversations, and raising a weight moves them only towards it.
 */
export function distance(conversation: number, place: string, weight = 1): number {
  const uniform = (scramble(scramble(conversation) ^ crc32(place)) + 0.5) / 2 ** 32;
  return -Math.log(uniform) / weight;
}

/** A CRC is linear, so without this similar names would land together. The constants are MurmurHash3's. */
function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

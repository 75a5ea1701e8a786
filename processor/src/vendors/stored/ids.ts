/**
 * The id of something that a provider has stored leaves the gateway with a mark, which names the account and proves
 * which app it was given to. So nothing has to be remembered, and any replica can check it.
 */
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Secret } from "../../base/secret.ts";

const MARKED = /^(.+)_s([\da-f]{8})([\da-f]{16})$/;

/** `owner` is an app, as `TEAM/APP`. */
export interface StoredIds {
  /** False if the account has no secret to make marks with. */
  readonly canMark: boolean;
  mark(id: string, owner: string): string;
  /** The provider's id, if this app may use it at this account. */
  open(id: string, owner: string): string | undefined;
}

/** The first of `keys` makes marks, and any of them opens one. The app that has the account to itself needs none. */
export function storedIds(issuer: string, keys: readonly Secret[], reservedFor: string | undefined): StoredIds {
  const proof = (key: Secret, id: string, owner: string): string =>
    createHmac("sha256", key.reveal()).update(`stored\n${issuer}\n${owner}\n${id}`).digest("hex").slice(0, 16);
  const [firstKey] = keys;
  return {
    canMark: firstKey !== undefined,
    mark: (id, owner) => (firstKey ? `${id}_s${issuer}${proof(firstKey, id, owner)}` : id),
    open(marked, owner) {
      const [, id, markedBy, given = ""] = MARKED.exec(marked) ?? [];
      if (id === undefined) return owner === reservedFor ? marked : undefined;
      const fits = (key: Secret): boolean => timingSafeEqual(Buffer.from(given), Buffer.from(proof(key, id, owner)));
      return markedBy === issuer && (owner === reservedFor || keys.some(fits)) ? id : undefined;
    },
  };
}

/** The account that an id says it is from. Unchecked. */
export function issuerOf(id: string): string | undefined {
  return MARKED.exec(id)?.[2];
}

import type { Secret } from "../../base/secret.ts";
import { Refusal } from "../../canonical/failure.ts";
import { type Auth, fingerprint } from "./credential.ts";

/** Sends the key in a header; or, if the provider has no key, turns to `otherwise`. */
export function keyIn(header: string, prefix: string, otherwise: Auth = anonymous): Auth {
  return (source) => {
    const { apiKey, provider } = source;
    if (!apiKey) return otherwise(source);
    let known = { key: "", id: "" };
    return {
      headers: () => ({ [header]: prefix + headerValue(apiKey, provider) }),
      id() {
        // A rest that a lapsed key earns must end when the key is back.
        const key = apiKey.hasLapsed ? "" : apiKey.reveal();
        if (key !== known.key) known = { key, id: fingerprint(provider, key) };
        return known.id;
      },
    };
  };
}

export function bearerKey(otherwise?: Auth): Auth {
  return keyIn("authorization", "Bearer ", otherwise);
}

/** A secret can rotate to anything, so it is checked at each use. */
export function headerValue(secret: Secret, provider: string): string {
  if (secret.hasLapsed) {
    throw new Refusal(
      "credential-rejected",
      `A secret of provider "${provider}" has run out. The gateway's log has the reason.`,
    );
  }
  const value = secret.reveal().trim();
  if (/^[\t -~]*$/.test(value)) return value;
  throw new Refusal(
    "credential-rejected",
    `A secret of provider "${provider}" holds a line break or another character that no HTTP header can carry.`,
  );
}

const anonymous: Auth = ({ provider }) => {
  const id = fingerprint(provider);
  return { headers: () => ({}), id: () => id };
};

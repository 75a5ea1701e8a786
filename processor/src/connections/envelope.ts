/** Envelope encryption: each value has a data key of its own, which is stored beside it under a wrapping key. */
import { createCipheriv, createDecipheriv, hash, hkdfSync, randomBytes } from "node:crypto";
import { BoundedMap } from "../base/bounded-map.ts";
import { UserError } from "../base/errors.ts";
import { Secret } from "../base/secret.ts";

/** What a value is sealed for, such as its owner and the address that it goes to. Under any other it does not open. */
export type Binding = readonly (string | undefined)[];

export interface WrappingKey {
  /** Stored with each value, so it is no secret, and the same on every replica. */
  readonly id: string;
  wrap(dataKey: Buffer): Promise<Buffer>;
  unwrap(wrapped: Buffer): Promise<Buffer>;
}

const FORMAT = "v1";
const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const MAX_REMEMBERED_KEYS = 100_000;

/** Errors are `UserError`s, and hold no secret. */
export class Envelopes {
  readonly #keys: () => readonly WrappingKey[];
  /** With these, a new snapshot asks nothing of Vault or KMS, and so can be built while they are down. */
  #dataKeys = new BoundedMap<string, Buffer>(MAX_REMEMBERED_KEYS);

  /** The first key seals, and any of them unseals. */
  constructor(keys: () => readonly WrappingKey[]) {
    this.#keys = keys;
  }

  /** With other wrapping keys, and the same memory of data keys. */
  under(keys: () => readonly WrappingKey[]): Envelopes {
    const next = new Envelopes(keys);
    next.#dataKeys = this.#dataKeys;
    return next;
  }

  /** The text is safe to store and to send. */
  async seal(value: Secret, binding: Binding): Promise<string> {
    const [key] = this.#keys();
    if (!key) throw new UserError("there is no key to encrypt credentials with. Name one under encryption.keys");
    const dataKey = randomBytes(KEY_BYTES);
    const wrapped = (await key.wrap(dataKey)).toString("base64url");
    this.#dataKeys.set(wrapped, dataKey);
    const encrypted = encrypt(dataKey, Buffer.from(value.reveal()), JSON.stringify(binding));
    return [FORMAT, Buffer.from(key.id).toString("base64url"), wrapped, encrypted.toString("base64url")].join(".");
  }

  async unseal(sealed: string, binding: Binding): Promise<Secret> {
    const [format, encodedId = "", wrapped = "", encrypted = ""] = sealed.split(".");
    if (format !== FORMAT) throw new UserError("the credential is not in a format that this version knows");
    const id = Buffer.from(encodedId, "base64url").toString();
    const key = this.#keys().find((candidate) => candidate.id === id);
    if (!key) throw new UserError(`the credential is encrypted under ${id}, which is not among encryption.keys`);
    const dataKey = this.#dataKeys.get(wrapped) ?? (await key.unwrap(Buffer.from(wrapped, "base64url")));
    this.#dataKeys.set(wrapped, dataKey);
    const value = decrypt(dataKey, Buffer.from(encrypted, "base64url"), JSON.stringify(binding));
    if (!value) throw new UserError("the credential was stored for another owner or address, or has been altered");
    return new Secret(value.toString());
  }

  /** The same value, under the first key and a new data key. */
  async reseal(sealed: string, binding: Binding): Promise<string> {
    return this.seal(await this.unseal(sealed, binding), binding);
  }
}

const MIN_SECRET_LENGTH = 32;

/** A key for one purpose, from any long random text. */
export function deriveKey(secret: Secret, purpose: string): Buffer {
  const text = secret.reveal();
  if (text.length < MIN_SECRET_LENGTH) {
    throw new UserError(`must have at least ${MIN_SECRET_LENGTH} characters. Make one with: openssl rand -hex 32`);
  }
  return Buffer.from(hkdfSync("sha256", text, "sluice", purpose, KEY_BYTES));
}

export function localKey(secret: Secret): WrappingKey {
  const key = deriveKey(secret, "wrapping");
  const id = `local:${hash("sha256", key).slice(0, 12)}`;
  return {
    id,
    wrap: async (dataKey) => encrypt(key, dataKey, id),
    async unwrap(wrapped) {
      const dataKey = decrypt(key, wrapped, id);
      if (!dataKey) throw new UserError("the credential's data key has been altered");
      return dataKey;
    },
  };
}

/** AES-256-GCM, as nonce, ciphertext and tag. `context` is not stored, and must be the same to decrypt. */
export function encrypt(key: Buffer, plain: Buffer, context: string): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(Buffer.from(context));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

export function decrypt(key: Buffer, encrypted: Buffer, context: string): Buffer | undefined {
  if (encrypted.length < NONCE_BYTES + TAG_BYTES) return undefined;
  try {
    const cipher = createDecipheriv("aes-256-gcm", key, encrypted.subarray(0, NONCE_BYTES));
    cipher.setAAD(Buffer.from(context)).setAuthTag(encrypted.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(encrypted.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]);
  } catch {
    return undefined;
  }
}

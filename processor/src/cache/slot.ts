import { createCipheriv, createDecipheriv, hash, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** Part of every key, so that a release which changes what entries hold never meets the old ones. */
const FORMAT = "1";

/**
 * Where the answer to one request is kept, and the key that encrypts it. Both come from the request and neither from
 * the other, so replicas agree on them unprompted, and whoever reads the store learns nothing without the request.
 */
export class Slot {
  readonly key: string;
  readonly #cipherKey: Buffer;

  constructor(secret: string, digest: string) {
    const bits = hash("sha512", `${FORMAT}\n${digest}\n${secret}`, "buffer");
    this.key = bits.toString("hex", 0, 16);
    this.#cipherKey = bits.subarray(32);
  }

  seal(contents: object): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#cipherKey, nonce);
    const text = cipher.update(JSON.stringify(contents), "utf8");
    return Buffer.concat([nonce, text, cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  /** Undefined unless this slot sealed it, which is also why its shape can be trusted. */
  // oxlint-disable-next-line typescript/no-unnecessary-type-parameters
  open<Contents>(sealed: string | undefined): Contents | undefined {
    if (sealed === undefined) return undefined;
    const bytes = Buffer.from(sealed, "base64");
    try {
      const decipher = createDecipheriv(CIPHER, this.#cipherKey, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      const text = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
      decipher.final();
      return JSON.parse(text.toString()) as Contents;
    } catch {
      return undefined;
    }
  }
}

import { z } from "zod";
import type { WrappingKey } from "./envelope.ts";
import type { Vault } from "./vault.ts";

const encrypted = z.object({ data: z.object({ ciphertext: z.string() }) });
const decrypted = z.object({ data: z.object({ plaintext: z.string() }) });

/** `path` is MOUNT/KEY. A ciphertext names its key's version, so the key can be rotated in Vault at any time. */
export function transitKey(vault: Vault, path: string): WrappingKey {
  const endpoint = (action: string): string => path.replace(/\/(?=[^/]*$)/, `/${action}/`);
  return {
    id: `vaultTransit:${path}`,
    async wrap(dataKey) {
      const { data } = await vault.request(endpoint("encrypt"), encrypted, { plaintext: dataKey.toString("base64") });
      return Buffer.from(data.ciphertext);
    },
    async unwrap(wrapped) {
      const { data } = await vault.request(endpoint("decrypt"), decrypted, { ciphertext: wrapped.toString() });
      return Buffer.from(data.plaintext, "base64");
    },
  };
}

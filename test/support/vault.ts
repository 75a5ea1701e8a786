import { cleanEnv } from "./gateway.ts";
import { freePort } from "./ports.ts";
import { startProcess } from "./processes.ts";
import { findProgram, startServer } from "./servers.ts";

export const VAULT_ROOT = "vault-root-planted";

export type VaultServer = Awaited<ReturnType<typeof startVault>>;

/** A real Vault in memory, with KV version 2 at `secret/`, and a policy `sluice` that can use every engine. */
export async function startVault() {
  const [program, port] = await Promise.all([findProgram("vault"), freePort()]);
  const flags = [
    "-dev",
    "-dev-no-store-token",
    `-dev-root-token-id=${VAULT_ROOT}`,
    `-dev-listen-address=127.0.0.1:${port}`,
  ];
  const server = await startServer({
    url: `http://127.0.0.1:${port}`,
    port,
    launch: () => startProcess(program, ["server", ...flags], { env: cleanEnv() }),
    ready: /Development mode should NOT/,
  });
  async function api(path: string, body?: object, method = body ? "POST" : "GET") {
    const reply = await fetch(`${server.url}/v1/${path}`, {
      method,
      headers: { "x-vault-token": VAULT_ROOT },
      ...(body && { body: JSON.stringify(body) }),
    });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path}: ${reply.status} ${text}`);
    return text && JSON.parse(text);
  }
  const rights = {
    "secret/data/llm/*": "read",
    "old/*": "read",
    "database/creds/*": "read",
    "transit/encrypt/sluice": "update",
    "transit/decrypt/sluice": "update",
  };
  const policy = Object.entries(rights)
    .map(([path, right]) => `path "${path}" { capabilities = ["${right}"] }`)
    .join("\n");
  await api("sys/policies/acl/sluice", { policy });
  await api("sys/auth/approle", { type: "approle" });
  return Object.assign(server, {
    api,
    /** The `vault.appRole` setting for a new role with that policy. */
    async appRole(name: string, settings: object = {}) {
      const role = `auth/approle/role/${name}`;
      await api(role, { token_policies: "sluice", ...settings });
      return {
        roleId: (await api(`${role}/role-id`)).data.role_id,
        secretId: (await api(`${role}/secret-id`, {})).data.secret_id,
      };
    },
  });
}

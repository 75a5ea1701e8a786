import { freePort } from "./ports.ts";

export const ROOT_TOKEN = "root-token-for-tests";

/** The `admin` setting, on a free port. */
export async function adminSettings(more: object = {}) {
  return { listen: `127.0.0.1:${await freePort()}`, token: ROOT_TOKEN, ...more };
}

export type Admin = ReturnType<typeof adminAt>;

/** Calls the admin API as curl would. `method` is such as `KeyService.IssueKey`. */
export function adminAt(listen: string, token = ROOT_TOKEN, onReply?: (text: string) => void) {
  const attempt = async (method: string, body: object = {}, headers: Record<string, string> = {}) => {
    const reply = await fetch(`http://${listen}/sluice.admin.v1.${method.replace(".", "/")}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
    });
    const text = await reply.text();
    onReply?.(text);
    return { status: reply.status, ...(text.startsWith("{") && JSON.parse(text)) };
  };
  const call = async (method: string, body?: object) => {
    const { status, ...reply } = await attempt(method, body);
    if (status !== 200) throw new Error(`${method}: ${status} ${reply.code}: ${reply.message}`);
    return reply;
  };
  return {
    /** Resolves with the status and the reply, or the error's code and message. */
    attempt,
    call,
    put: async (kind: string, name: string, settings: object = {}, more: object = {}) =>
      (await call("SettingsService.PutEntry", { kind, name, settings, ...more })).outcome,
    /** The API as the holder of a new token sees it. A role is such as `viewer` or `owner:TEAM`. */
    async as(name: string, ...roles: string[]) {
      const grants = roles.map((grant) => ({ role: grant.split(":")[0], team: grant.split(":")[1] }));
      const { secret } = await call("AccessService.CreateToken", { name, grants });
      return adminAt(listen, secret, onReply);
    },
    token,
  };
}

import { resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import { Secret } from "../base/secret.ts";
import { readTextFile } from "../base/text-file.ts";

const MAX_SECRET_BYTES = 64 * 1024;

/** Gives the secret that a reference names, or throws a `UserError` that says why it cannot. */
export type ResolveSecret = (reference: string) => Secret;

export function secretResolver(baseDir: string, env: NodeJS.ProcessEnv): ResolveSecret {
  return (reference) => {
    const [, scheme, name = ""] = /^(env|file|vault):(.*)$/s.exec(reference) ?? [];
    switch (scheme) {
      case "env":
        return trimmed(env[name], `the environment variable ${name}`);
      case "file":
        return trimmed(readTextFile(resolve(baseDir, name), MAX_SECRET_BYTES), `the file ${name}`);
      case "vault":
        throw new UserError("Vault is not supported. Have its agent write a file, and use file:PATH");
      default:
        return new Secret(reference);
    }
  };
}

/** Editors and `echo` end a value with a newline, which no header may hold. */
function trimmed(value: string | undefined, origin: string): Secret {
  const text = value?.trim();
  if (!text) throw new UserError(`${origin} is ${value === undefined ? "not set" : "empty"}`);
  return new Secret(text);
}

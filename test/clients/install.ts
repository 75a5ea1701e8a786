import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFile, readFile, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { cached, progress } from "../../processor/src/base/cache-dir.js";

export const HERE = fileURLToPath(new URL(".", import.meta.url));
export const INSTALL_LIMIT_MS = 15 * 60_000;

function run(command: string, args: string[], cwd: string) {
  return promisify(execFile)(command, args, { cwd, env: process.env, timeout: INSTALL_LIMIT_MS });
}

/** A cached folder that is made anew whenever `lockfile` changes. */
async function installed(name: string, lockfile: string, fill: (folder: string) => Promise<unknown>) {
  const digest = createHash("sha256")
    .update(await readFile(join(HERE, lockfile)))
    .digest("hex");
  return cached(`${name}-${digest.slice(0, 12)}-${process.platform}-${process.arch}`, async (folder) => {
    progress(`installing the ${name} (once)`);
    await fill(folder);
  });
}

/** Installs the npm packages into the cache, and links them to where the programs look for them. */
export async function installNodeClients(): Promise<void> {
  const folder = await installed("node-clients", "package-lock.json", async (into) => {
    for (const name of ["package.json", "package-lock.json"]) await copyFile(join(HERE, name), join(into, name));
    await run("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], into);
  });
  const link = join(HERE, "node_modules");
  await rm(link, { recursive: true, force: true });
  await symlink(join(folder, "node_modules"), link);
}

/** The path of a Python that has the clients. */
export async function installPythonClients(): Promise<string> {
  const folder = await installed("python-clients", "requirements.txt", async (into) => {
    await run("python3", ["-m", "venv", "."], into);
    await run(join(into, "bin/python"), ["-m", "pip", "install", "-q", "-r", join(HERE, "requirements.txt")], into);
  });
  return join(folder, "bin/python");
}

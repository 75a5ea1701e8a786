import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { copyFile, readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached, progress } from "../../processor/src/base/cache-dir.js";

export const INSTALL_LIMIT_MS = 15 * 60_000;

/** Installs the runtime of local models into the cache, and links it into `configDir`, where the gateway looks for it. */
export async function installModelRuntime(configDir: string): Promise<void> {
  const here = (name: string) => new URL(name, import.meta.url);
  const digest = hash("sha256", await readFile(here("package-lock.json")));
  const folder = await cached(
    `model-runtime-${digest.slice(0, 12)}-${process.platform}-${process.arch}`,
    async (cwd) => {
      progress("installing the runtime of local models (once)");
      for (const name of ["package.json", "package-lock.json"]) await copyFile(here(name), join(cwd, name));
      const args = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
      await promisify(execFile)("npm", args, { cwd, timeout: INSTALL_LIMIT_MS });
    },
  );
  await symlink(join(folder, "node_modules"), join(configDir, "node_modules"));
}

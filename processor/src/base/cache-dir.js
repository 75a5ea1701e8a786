// Plain JavaScript, because the launcher also uses it, on a Node that cannot run TypeScript.
import { existsSync, lstatSync, rmSync } from "node:fs";
import { chmod, mkdir, mkdtemp, realpath, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";

/** @returns {string} The folder for what can be fetched again. */
export function cacheDir() {
  const { SLUICE_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  if (SLUICE_CACHE_DIR) return resolve(SLUICE_CACHE_DIR);
  const usual = process.platform === "darwin" ? "Library/Caches" : ".cache";
  return resolve(XDG_CACHE_HOME || join(homedir(), usual), "sluice");
}

/**
 * The cache's folder called `name`, made by `fill` if it is not there yet.
 *
 * Each process fills a folder of its own and publishes it with a link, which only one can create. So nobody sees half
 * an installation, a killed process leaves no lock, and programs that record where they were installed stay valid.
 *
 * @param {string} name
 * @param {(folder: string) => Promise<void>} fill
 * @param {string} [cache]
 * @returns {Promise<string>}
 */
export async function cached(name, fill, cache = cacheDir()) {
  const link = join(cache, name);
  if (existsSync(link)) return realpath(link);
  // A link whose folder was deleted would otherwise block the name for good.
  if (lstatSync(link, { throwIfNoEntry: false }) && !existsSync(link)) rmSync(link, { force: true });
  await mkdir(cache, { recursive: true });
  const folder = await mkdtemp(`${link}.`);
  try {
    await fill(folder);
    await chmod(folder, 0o755);
    await symlink(basename(folder), link);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  return realpath(link);
}

/**
 * Set-up speaks on stderr, so that stdout holds only what the command prints.
 * @param {string} message
 * @returns {void}
 */
export function progress(message) {
  process.stderr.write(`sluice: ${message}\n`);
}

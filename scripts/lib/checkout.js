import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = resolve(fileURLToPath(import.meta.url), "../../..");

/** npm never packs the lockfile, so an installed package has none. */
export const IS_CHECKOUT = existsSync(join(ROOT, "package-lock.json"));

import { readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";

const manifest = JSON.parse(readFileSync(findPackageJSON(import.meta.url) ?? "", "utf8")) as { version: string };

export const VERSION = manifest.version;

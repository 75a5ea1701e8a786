/** Writes docs/reference from the code. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./lib/checkout.js";
import { apiReference } from "./reference/api.ts";
import { cliReference } from "./reference/cli.ts";
import { configReference } from "./reference/config.ts";
import { errorReference } from "./reference/errors.ts";

const pages = { config: configReference(), cli: await cliReference(), api: apiReference(), errors: errorReference() };
const folder = process.argv[2] ?? join(ROOT, "docs/reference");
for (const [name, text] of Object.entries(pages)) writeFileSync(join(folder, `${name}.md`), text);

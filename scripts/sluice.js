#!/usr/bin/env node
// The `sluice` command. It and all that it imports run on Node 20, before any dependency is installed.
import { join } from "node:path";
import { IS_CHECKOUT, ROOT } from "./lib/checkout.js";
import { launch } from "./lib/launch.js";

// npm runs scripts in the package's folder, but the paths that users type start from their own.
const { npm_lifecycle_event, INIT_CWD } = process.env;
if (npm_lifecycle_event === "start" && INIT_CWD && process.cwd() === ROOT) process.chdir(INIT_CWD);

// Node refuses to strip types under node_modules, so the package carries built JavaScript.
await launch(join(ROOT, IS_CHECKOUT ? "processor/src/cli/index.ts" : "processor/dist/cli/index.js"), "runtime");

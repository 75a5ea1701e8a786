/**
 * Builds the package's JavaScript. It is npm's `prepare` script, the only one that runs for a git URL, and so it has
 * to run on Node 20. processor/dist is as deep as processor/src, so relative URLs lead to the same files from both.
 */
import { execFileSync } from "node:child_process";
import { copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildConsole } from "./console.js";
import { ROOT } from "./lib/checkout.js";
import { installDependencies } from "./lib/dependencies.js";

const SOURCE = join(ROOT, "processor/src");
const DIST = join(ROOT, "processor/dist");

/** The compiler rewrites the extension in imports, but not in `new URL("./worker.ts", import.meta.url)`. */
const SOURCE_FILE_NAME = /(["'`]\.\.?\/[\w./-]+)\.ts(["'`])/g;

/** npm also prepares a checkout on `npm install` and on every `npx sluice`, and there the sources run unbuilt. */
function isForPackage() {
  const { npm_command } = process.env;
  const isClonedByNpm = /_cacache.tmp.git-clone/.test(ROOT);
  return npm_command === undefined || ["pack", "publish", "run", "run-script"].includes(npm_command) || isClonedByNpm;
}

/** @param {string} folder */
function filesIn(folder) {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
}

function build() {
  rmSync(DIST, { recursive: true, force: true });
  execFileSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", "tsconfig.build.json"], {
    cwd: ROOT,
    stdio: ["ignore", 2, 2],
  });
  for (const path of filesIn(DIST).map((file) => join(DIST, file))) {
    writeFileSync(path, readFileSync(path, "utf8").replace(SOURCE_FILE_NAME, "$1.js$2"));
  }
  for (const asset of filesIn(SOURCE).filter((file) => !/\.[jt]s$|\.snap$|(^|\/)fixtures\//.test(file))) {
    mkdirSync(dirname(join(DIST, asset)), { recursive: true });
    copyFileSync(join(SOURCE, asset), join(DIST, asset));
  }
}

if (isForPackage()) {
  await installDependencies("development");
  build();
  cpSync(await buildConsole(), join(DIST, "console"), { recursive: true });
}

/** `lint.ts JOB` runs one of the jobs below. Every tool runs, so that one pass shows every fault. */
import { installConsolePackages } from "./console.js";
import { ROOT } from "./lib/checkout.js";
import { runStep } from "./lib/child.js";

const JOBS: Record<string, [string, ...string[]][]> = {
  lint: [
    ["oxlint", "--type-aware", "--deny-warnings"],
    ["biome", "check"],
    ["buf", "lint"],
    ["depcruise", "processor/src"],
  ],
  typecheck: [["tsc"], ["tsc", "-p", "processor/console"]],
  format: [["biome", "check", "--write"]],
};

const tools = JOBS[process.argv[2] ?? ""];
if (!tools) throw new Error(`The job must be one of: ${Object.keys(JOBS).join(", ")}`);
if (tools !== JOBS.format) await installConsolePackages();
for (const [command, ...args] of tools) {
  const passed = await runStep(command, args, { cwd: ROOT });
  console.log(`${passed ? "ok" : "FAILED"}: ${[command, ...args].join(" ")}`);
  if (!passed) process.exitCode = 1;
}

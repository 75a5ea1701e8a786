/** `test.ts [--suite NAME] [JEST ARGS…]` runs the unit and system tests, or the longer suite in test/NAME. */
import { join } from "node:path";
import { findEnvoy } from "../processor/src/base/binaries.ts";
import { progress } from "../processor/src/base/cache-dir.js";
import { messageOf } from "../processor/src/base/errors.ts";
import { findProgram } from "../test/support/servers-programs.ts";
import { ROOT } from "./lib/checkout.js";
import { exitLike, runChild } from "./lib/child.js";

const args = process.argv.slice(2);
const [, suite = ""] = args[0] === "--suite" ? args.splice(0, 2) : [];

// Installed here, no download counts against a test's time limit. What is missing fails only the tests that need it.
const servers = (["redis-server", "nats-server", "postgres"] as const).map(findProgram);
for (const result of await Promise.allSettled([findEnvoy(), ...servers])) {
  if (result.status === "rejected") progress(messageOf(result.reason));
}

const env = {
  ...process.env,
  SLUICE_TEST_SUITE: suite,
  // Cloud credential chains would otherwise probe the metadata address.
  AWS_EC2_METADATA_DISABLED: "true",
  METADATA_SERVER_DETECTION: "none",
};
const jest = ["--experimental-vm-modules", join(ROOT, "node_modules/jest/bin/jest.js")];
exitLike(await runChild(process.execPath, [...jest, ...args], { cwd: ROOT, env }));

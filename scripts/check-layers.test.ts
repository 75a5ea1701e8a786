import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { tempDir } from "../test/support/processes.ts";
import { ROOT } from "./lib/checkout.js";

const cases = [
  { name: "downwards", from: "pipeline", to: "base", broken: [] },
  { name: "within a folder", from: "quota", to: "quota", broken: [] },
  { name: "upwards", from: "wire", to: "config", broken: ["wire-imports-only-lower-layers"] },
  { name: "within a row", from: "routing", to: "quota", broken: ["routing-imports-only-lower-layers"] },
  {
    name: "from the simulator to a dialect",
    from: "simulator",
    to: "dialects",
    broken: ["simulator-imports-no-codec"],
  },
  { name: "from an unlisted folder", from: "misc", to: "base", broken: ["folder-has-no-layer"] },
];

let violations: { from: string; rule: { name: string } }[];
let status: number | null;

beforeAll(() => {
  const cwd = tempDir();
  const write = (file: string, text: string) => {
    const path = join(cwd, "processor/src", file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  };
  for (const { from, to } of cases) {
    write(`${to}/thing.ts`, "export type Thing = string;\n");
    write(`${from}/user.ts`, `import type { Thing } from "../${to}/thing.ts";\nexport const thing: Thing = "";\n`);
  }
  const args = [join(ROOT, "node_modules/.bin/depcruise"), "processor/src", "-c", join(ROOT, ".dependency-cruiser.js")];
  const cruise = (...more: string[]) => spawnSync(process.execPath, [...args, ...more], { cwd, encoding: "utf8" });
  violations = JSON.parse(cruise("--output-type=json").stdout).summary.violations;
  status = cruise().status;
});

test.each(cases)("an import $name breaks $broken", ({ from, broken }) => {
  const found = violations.filter((violation) => violation.from === `processor/src/${from}/user.ts`);
  expect(found.map(({ rule }) => rule.name)).toEqual(broken);
});

test("a broken rule fails the command", () => {
  expect(status).toBeGreaterThan(0);
});

import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";

const lockfile = JSON.parse(readFileSync(new URL("../../package-lock.json", import.meta.url), "utf8"));
const packages = Object.entries<Record<string, unknown>>(lockfile.packages).filter(([path]) => path !== "");

test("every package is pinned by its hash, and none by an address that only some can reach", () => {
  expect(packages.length).toBeGreaterThan(0);
  expect(packages.filter(([, { integrity, inBundle, resolved }]) => resolved || !(integrity || inBundle))).toEqual([]);
});

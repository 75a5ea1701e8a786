import { execFileSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { exactUsd, total, usd } from "../../processor/console/src/lib/money.ts";
import { bucketsOf, parsePeriod } from "../../processor/console/src/lib/period.ts";
import { SNIPPETS } from "../../processor/console/src/pages/playground/snippets.ts";

test.each([
  ["0", "$0.00"],
  ["1.005", "$1.01"],
  ["-1.005", "−$1.01"],
  ["0.00421", "$0.0042"],
  ["0.000000000001", "$0.000000000001"],
  ["90071992547409931.25", "$90,071,992,547,409,931.25"],
])("%s is shown as %s", (amount, want) => {
  expect(usd(amount)).toBe(want);
});

test("sums keep every digit", () => {
  expect(exactUsd(total(["0.1", "0.2", "9000000.000000000001"]))).toBe("$9,000,000.300000000001");
});

test.each([
  ["24h", 24, "2026-02-28T10:00Z", "2026-03-01T09:00Z"],
  ["7d", 7, "2026-02-23", "2026-03-01"],
  ["last-month", 28, "2026-02-01", "2026-02-28"],
  ["2025-12", 31, "2025-12-01", "2025-12-31"],
  ["2026-01-05T23:00Z", 1, "2026-01-05T23:00Z", "2026-01-05T23:00Z"],
  ["2025-01-15..2025-12-01", 12, "2025-01", "2025-12"],
])("the period %s has %i buckets", (name, ...want) => {
  const buckets = bucketsOf(parsePeriod(name, Date.parse("2026-03-01T09:00Z")));
  expect([buckets.length, buckets[0], buckets.at(-1)]).toEqual(want);
});

test.each(["", "0d", "soon", "2026-13", "2026-03-02..2026-03-01", "1970-01-01..9999-01-01"])(
  "%j is no period",
  (name) => {
    expect(parsePeriod(name)).toBeUndefined();
  },
);

test("a prompt stays text when its curl snippet is run", () => {
  const messages = [{ role: "user", content: 'It\'s $(echo ran) `echo ran` \\ "quoted"\nand 🦊' }];
  const snippet = SNIPPETS.curl({ url: "http://gateway", model: "chat", messages });
  const body = execFileSync("bash", ["-c", `curl() { printf %s "\${@: -1}"; }\n${snippet}`], { encoding: "utf8" });
  expect(JSON.parse(body)).toEqual({ model: "chat", messages, stream: true });
});

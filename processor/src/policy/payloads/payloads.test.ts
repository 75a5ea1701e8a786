import { expect, test } from "@jest/globals";
import { tempDir } from "../../../../test/support/processes.ts";
import { systemClock } from "../../base/clock.ts";
import { openSql } from "../../connections/sql.ts";
import { excerptOf } from "./payload.ts";
import { PayloadStore } from "./store.ts";

test("an expired payload cannot be read, and is then deleted", async () => {
  let now = 0;
  const sql = await openSql(undefined, tempDir(), "payloads");
  const store = await PayloadStore.open(sql, { ...systemClock, now: () => now });
  const call = {
    team: "t",
    app: "a",
    model: "m",
    status: 200,
    startedAtMs: 0,
    request: [],
    answer: [],
    truncated: false,
  };
  await store.put({ ...call, id: "early", expiresAtMs: 10 });
  await store.put({ ...call, id: "late", expiresAtMs: 20 });
  now = 10;
  expect(await store.get("early")).toBeUndefined();
  expect(await store.list({ team: "t" }, 10)).toMatchObject([{ id: "late" }]);
  expect(await store.deleteExpired()).toBe(1);
  expect(await sql.query("SELECT id FROM payloads")).toEqual([{ id: "late" }]);
  await sql.close();
});

test("an excerpt keeps the latest texts, and never half a number", () => {
  const long = `${"a".repeat(256 * 1024 - 20)} pay 4111 1111 1111 1111 now`;
  const { passages, truncated } = excerptOf(
    ["first", long, "last"].map((text) => ({ source: "user", path: "", text })),
  );
  expect([truncated, ...passages.map(({ text }) => text.slice(-4))]).toEqual([true, "aaaa", "last"]);
});

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, jest, test } from "@jest/globals";
import pg from "pg";
import { isListening } from "./ports.ts";
import { startProcess, tempDir, waitFor } from "./processes.ts";
import { findProgram, startPostgres } from "./servers.ts";

afterEach(() => {
  jest.restoreAllMocks();
});

test("a paused server answers only once it is resumed, and a killed one keeps its data", async () => {
  const server = await startPostgres();
  const pool = new pg.Pool({ connectionString: server.url }).on("error", () => {});
  await pool.query("CREATE TABLE notes AS SELECT 'kept' AS note, now() AT TIME ZONE 'UTC' AS at");

  server.pause();
  const query = pool.query("SELECT 1");
  expect(await Promise.race([query, new Promise((resolve) => setTimeout(resolve, 200, "silent"))])).toBe("silent");
  server.resume();
  await query;

  await server.kill();
  await server.start();
  expect((await waitFor(() => pool.query("SELECT note FROM notes"))).rows).toEqual([{ note: "kept" }]);
  await pool.end();
  await server.stop();
});

test("a test that is killed leaves no server and no folder", async () => {
  const script = `
    const { startRedis } = await import("./servers.ts");
    const { tempDir } = await import("./processes.ts");
    console.log(JSON.stringify({ port: (await startRedis()).port, folder: tempDir() }));`;
  const tester = startProcess(process.execPath, ["--input-type=module", "-e", script], { cwd: import.meta.dirname });
  const { port, folder } = await tester.until(() => JSON.parse(tester.output().trim().split("\n").at(-1) ?? ""));
  const leftovers = async () => [await isListening(port), existsSync(folder)];
  expect(await leftovers()).toEqual([true, true]);
  await tester.stop("SIGKILL");
  await waitFor(async () => !(await leftovers()).includes(true));
});

test("a Redis without vector sets is refused", async () => {
  const old = join(tempDir(), "redis-server");
  writeFileSync(old, "#!/bin/sh\necho 'Redis server v=7.0.15 sha=00000000:0'", { mode: 0o755 });
  jest.replaceProperty(process, "env", { ...process.env, SLUICE_REDIS_SERVER: old });
  await expect(findProgram("redis-server")).rejects.toThrow("which is not Redis 8 or later");
});

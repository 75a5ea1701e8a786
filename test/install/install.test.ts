import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, describe, expect, jest, test } from "@jest/globals";
import { programsNamed } from "../../processor/src/base/binaries-path.js";
import { ROOT } from "../../scripts/lib/checkout.js";
import { Client } from "../bench/client.ts";
import { chatRequest } from "../bench/requests.ts";
import { freePort, isListening } from "../support/ports.ts";
import { processTree, type Running, startProcess, tempDir, waitFor } from "../support/processes.ts";

jest.setTimeout(10 * 60_000);

const KEY = "sk-install-0123456789abcdef0123456789";
const NODE_20 = `node-${process.platform === "darwin" ? "bin-darwin" : process.platform}-${process.arch}`;

let repository: string;
let tarball: string;
let provider: Running;
let providerPort: number;
const nodes = { 20: "", 24: process.execPath };

async function run(command: string, args: string[], cwd: string, env = process.env): Promise<string> {
  const running = startProcess(command, args, { cwd, env });
  let stdout = "";
  running.child.stdout?.on("data", (data) => (stdout += data));
  if ((await running.exited) !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${running.output()}`);
  return stdout;
}

async function cloneOfRepository(): Promise<string> {
  const folder = tempDir();
  await run("git", ["clone", "--quiet", repository, "."], folder);
  return folder;
}

/** A machine that has only this Node, and on which Sluice has never run. */
function machineWith(node: string): NodeJS.ProcessEnv {
  const bin = tempDir();
  symlinkSync(node, join(bin, "node"));
  for (const tool of ["npm", "npx"]) symlinkSync(realpathSync(programsNamed(tool)[0] ?? tool), join(bin, tool));
  const others = (process.env.PATH ?? "").split(delimiter).filter((folder) => {
    const isSystem = ["/bin", "/usr/bin"].includes(folder);
    return isSystem || !(folder.includes("node_modules") || existsSync(join(folder, "node")));
  });
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|SLUICE_|NODE_OPTIONS|NODE_COMPILE_CACHE|INIT_CWD)/.test(name),
  );
  return { ...Object.fromEntries(inherited), PATH: [bin, ...others].join(delimiter), SLUICE_CACHE_DIR: tempDir() };
}

beforeAll(async () => {
  // The work tree as it is, so that a change can be tried before it is committed.
  repository = tempDir();
  for (const file of (await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], ROOT)).split(
    "\0",
  )) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
  }
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Test"]]) await run("git", args, repository);

  const old = tempDir();
  await run("npm", ["install", "--prefix", old, "--ignore-scripts", `${NODE_20}@20.20.2`], old);
  nodes[20] = join(old, "node_modules", NODE_20, "bin/node");

  const clone = await cloneOfRepository();
  tarball = join(clone, (await run("npm", ["pack", "--silent"], clone, machineWith(nodes[20]))).trim());

  providerPort = await freePort();
  provider = startProcess(process.execPath, [join(ROOT, "test/bench/provider.ts"), `${providerPort}`]);
  await provider.until(() => isListening(providerPort));
});
afterAll(() => provider?.stop());

/** Serves from `cwd`, makes one streamed call, loads the console, stops, and reads the call back from the ledger. */
async function expectToServe(serve: [string, ...string[]], cwd: string, env: NodeJS.ProcessEnv): Promise<void> {
  const [port, adminPort] = [await freePort(), await freePort()];
  const config = {
    version: 1,
    listen: `127.0.0.1:${port}`,
    admin: { listen: `127.0.0.1:${adminPort}`, token: KEY },
    providers: { claude: { vendor: "anthropic", apiKey: "test", baseUrl: `http://127.0.0.1:${providerPort}` } },
    models: { chat: { targets: [{ provider: "claude", model: "claude-sonnet-4-5" }] } },
    teams: { team: { apps: { app: { keys: [KEY] } } } },
  };
  writeFileSync(join(cwd, "gateway.yaml"), JSON.stringify(config));
  const gateway = startProcess(serve[0], [...serve.slice(1), "--config", "gateway.yaml"], { cwd, env });
  const client = new Client({ port, headers: { authorization: `Bearer ${KEY}` } });
  try {
    await gateway.until(async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok, 5 * 60_000);
    const timing = await client.call({ request: chatRequest("chat", true), tokens: 5, frameGapMs: 5 }).ended;
    expect({ faults: [...client.faults.keys()], chunks: timing?.chunks }).toEqual({ faults: [], chunks: 5 });
    const consoleScript = async () => {
      const page = await (await fetch(`http://127.0.0.1:${adminPort}/`)).text();
      return /<script[^>]* src="([^"]+)"/.exec(page)?.[1];
    };
    const script = await gateway.until(consoleScript, 5 * 60_000);
    expect((await fetch(new URL(script, `http://127.0.0.1:${adminPort}/`))).status).toBe(200);
  } finally {
    client.close();
    const processes = processTree(gateway.pid);
    await gateway.stop();
    await waitFor(() => !processes.some(isAlive), { what: "every process of the gateway to end" });
  }
  expect(await gateway.exited).toBe(0);
  expect(gateway.output()).not.toContain("ExperimentalWarning");
  const row = await run("npx", ["--no", "sluice", "usage", "--config", "gateway.yaml", "--calls", "--json"], cwd, env);
  expect(JSON.parse(row)).toMatchObject({ model: "chat", tokens: { output: 5 } });
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function filesChangedSince(folder: string, time: number): string[] {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return files.filter((file) => statSync(join(folder, file)).mtimeMs > time);
}

describe.each([20, 24] as const)("on Node %d", (version) => {
  test.each([
    { from: "the tarball", args: () => ["--ignore-scripts", tarball] },
    { from: "a git URL", args: () => [`git+file://${repository}`] },
  ])("installed from $from, it answers a streamed call", async ({ args }) => {
    const [cwd, env] = [tempDir(), machineWith(nodes[version])];
    await run("npm", ["install", "--prefix", cwd, ...args()], cwd, env);
    const installedAt = Date.now();
    await expectToServe([join(cwd, "node_modules/.bin/sluice"), "serve"], cwd, env);
    expect(filesChangedSince(join(cwd, "node_modules"), installedAt)).toEqual([]);
  });
});

test("in a fresh clone on Node 20, npm start answers a streamed call and changes no tracked file", async () => {
  const clone = await cloneOfRepository();
  const cwd = join(clone, "work");
  mkdirSync(cwd);
  await expectToServe(["npm", "start", "--"], cwd, machineWith(nodes[20]));
  expect(await run("git", ["status", "--porcelain", "--untracked-files=no"], clone)).toBe("");
});

test("the package holds no tests and no TypeScript", async () => {
  const files = (await run("tar", ["-tzf", tarball], ROOT)).split("\n");
  expect(files).toContain("package/processor/dist/cli/index.js");
  expect(files.filter((file) => /\.test[.-]|\.ts$/.test(file))).toEqual([]);
});

/** Hosts that are network namespaces of this test's own. None has a route out, and each has its own name files. */
import { execFile, execFileSync, type SpawnOptions } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cleanEnv } from "../support/gateway.ts";
import { startProcess, tempDir, waitFor } from "../support/processes.ts";

export type Host = Awaited<ReturnType<typeof startHost>>;

/** `names` are host names by address. The mounts are private, so the machine's own files stay as they are. */
export async function startHost(names: Record<string, string[]>) {
  if (process.platform !== "linux" || process.getuid?.() !== 0) {
    throw new Error("The egress suite needs Linux and root, for namespaces, and the programs ip, nft and curl.");
  }
  const dir = tempDir();
  const setNames = (byAddress: Record<string, string[]>) => {
    const lines = Object.entries(byAddress).flatMap(([address, hosts]) => hosts.map((host) => `${address} ${host}\n`));
    writeFileSync(join(dir, "hosts"), `127.0.0.1 localhost\n${lines.join("")}`);
  };
  setNames(names);
  writeFileSync(join(dir, "resolv.conf"), "nameserver 127.0.0.1\n");
  const setUp = `mount --bind hosts /etc/hosts && mount --bind resolv.conf /etc/resolv.conf && ip link set lo up &&
    echo ready && exec cat`;
  const holder = startProcess("unshare", ["--net", "--mount", "--propagation", "private", "sh", "-c", setUp], {
    cwd: dir,
    stdio: "pipe",
  });
  await waitFor(() => holder.output().includes("ready") || holder.child.exitCode !== null);
  if (holder.child.exitCode !== null) throw new Error(`No namespace could be made: ${holder.output()}`);

  const inside = (command: string[]) => ["--target", String(holder.pid), "--net", "--mount", "--", ...command];
  return {
    pid: holder.pid,
    setNames,
    stop: () => holder.stop(),
    /** For set-up. It throws if a command fails. */
    sh: (script: string, input?: string) =>
      execFileSync("nsenter", inside(["sh", "-ec", script]), { input }).toString(),
    start: (command: string[], options: SpawnOptions = {}) => startProcess("nsenter", inside(command), options),
    run: (command: string[], env: Record<string, string> = {}) =>
      new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
        execFile("nsenter", inside(command), { env: cleanEnv(env), maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
          resolve({ code: error ? Number(error.code ?? 1) : 0, stdout, stderr }),
        );
      }),
  };
}

/** A cable from `router` to `host`, whose only way anywhere is then through it. */
export function connect(router: Host, host: Host, name: string, ends: { router: string[]; host: string[] }) {
  const assign = (addresses: string[], device: string) =>
    addresses
      .map((address) => `ip address add ${address} dev ${device} ${address.includes(":") ? "nodad" : ""}`)
      .join("\n");
  router.sh(`ip link add ${name} type veth peer name eth0 netns ${host.pid}
    ${assign(ends.router, name)}
    ip link set ${name} up`);
  host.sh(`${assign(ends.host, "eth0")}
    ip link set eth0 up
    ${ends.router.map((address) => `ip route add default via ${address.split("/")[0]}`).join("\n")}`);
}

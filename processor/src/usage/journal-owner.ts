/** Whether the worker that writes a journal still lives, as seen from any process that shares its disk. */
import { readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { codeOf } from "../base/errors.ts";

export function claimJournal(runDir: string): void {
  writeFileSync(join(runDir, "owner"), [pidSpace(), process.pid, birthOf(process.pid)].join("\n"));
}

/** `unknown` when the owner ran in another container or before a reboot, where its pid means nothing. */
export function ownerState(runDir: string): "alive" | "dead" | "unknown" {
  const [space, pid, birth] = attempt(() => readFileSync(join(runDir, "owner"), "utf8"))?.split("\n") ?? [];
  if (space !== pidSpace() || !birth) return "unknown";
  return birthOf(Number(pid)) === birth ? "alive" : "dead";
}

let ownPidSpace: string | undefined;

function pidSpace(): string {
  ownPidSpace ??=
    attempt(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim() + readlinkSync("/proc/self/ns/pid")) ??
    hostname();
  return ownPidSpace;
}

/** Tells a process from a later one with the same pid, where the system can. Undefined if it is not running. */
function birthOf(pid: number): string | undefined {
  const status = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (status !== undefined) {
    const fields = status.slice(status.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  }
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) !== "EPERM") return undefined;
  }
  return "running";
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** What a process and its descendants use, from Linux's /proc. */
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { processTree } from "../support/processes.ts";
import { sum } from "./statistics.ts";

/** /proc counts in hundredths of a second. */
const TICK_US = 10_000;

function readAll(pids: number[], file: string): string[] {
  return pids.map((pid) => readFileSync(`/proc/${pid}/${file}`, "utf8"));
}

/** User and system time, of every thread and of children that have ended. */
function cpuUs(pids: number[]): number {
  const ticks = readAll(pids, "stat").flatMap((stat) =>
    stat
      .replace(/^.*\) /s, "")
      .split(" ")
      .slice(11, 15),
  );
  return sum(ticks.map(Number)) * TICK_US;
}

/** Reads CPU time once the processes are idle, so that work put off until after the answer, such as the ledger's, counts. */
export async function idleCpuUs(root: number): Promise<number> {
  const pids = processTree(root);
  let used = cpuUs(pids);
  for (let waitedMs = 0; waitedMs < 15_000; waitedMs += 300) {
    await delay(300);
    const earlier = used;
    used = cpuUs(pids);
    if (used - earlier <= TICK_US) break;
  }
  return used;
}

export function residentKiB(root: number): number {
  return sum(readAll(processTree(root), "status").map((status) => Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1] ?? 0)));
}

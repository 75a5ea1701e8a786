/** Whether this machine has what `sluice serve` needs: ports, descriptors and a data folder. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, existsSync, statfsSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { codeOf } from "../../base/errors.ts";
import { type Address, formatAddress } from "../../config/values.ts";
import { fail, type Outcome, ok, warn } from "./finding.ts";

/** What one pod is planned for. Each takes a descriptor to the client and one to the provider. */
const PLANNED_STREAMS = 5000;
const SPARE_DESCRIPTORS = 200;

export async function checkPort(address: Address): Promise<Outcome> {
  const shown = formatAddress(address);
  const server = createServer().listen(address);
  try {
    await once(server, "listening");
    server.close();
    return ok(`${shown} is free.`);
  } catch (error) {
    const code = codeOf(error);
    if (code === "EADDRINUSE") return warn(`${shown} is in use. Unless that is Sluice itself, choose another port.`);
    if (code === "EACCES") return fail(`${shown} needs privileges. Choose a port above 1023.`);
    return fail(`${shown} is not an address of this machine (${code}).`);
  }
}

/** Node and Envoy both raise their soft limit to the hard one. */
export function checkDescriptors(
  hardLimit = execFileSync("/bin/sh", ["-c", "ulimit -Hn"], { encoding: "utf8" }).trim(),
): Outcome {
  const streams = Math.max(Math.floor((Number(hardLimit) - SPARE_DESCRIPTORS) / 2), 0);
  if (hardLimit === "unlimited" || streams >= PLANNED_STREAMS) return ok(`The limit is ${hardLimit}.`);
  return warn(`The limit of ${hardLimit} allows about ${streams} open streams. Raise \`ulimit -Hn\` for more.`);
}

export function checkDataDir(dataDir: string, journalBytes: number): Outcome {
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(`${nearest}/.`, constants.W_OK | constants.X_OK);
  } catch (error) {
    return fail(`${nearest} is not a folder that can be written to (${codeOf(error)}). Set dataDir to one.`);
  }
  const { bavail, bsize } = statfsSync(nearest);
  const free = `${dataDir} has ${Math.floor((bavail * bsize) / 2 ** 20)} MB free`;
  return bavail * bsize >= journalBytes ? ok(`${free}.`) : warn(`${free}, which is less than ledger.journalSize.`);
}

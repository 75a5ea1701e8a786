import { systemClock } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import { type LoadedSnapshot, loadSnapshot } from "../config/load.ts";
import type { Snapshot } from "../config/snapshot.ts";
import type { ConfigSource } from "../config/source.ts";
import { createLog } from "../telemetry/log.ts";

/** Loads a process's first config, and opens its log. */
export function loadFirst(source: ConfigSource, role: string): LoadedSnapshot {
  const context = { env: process.env, clock: systemClock, needsSecrets: true };
  return loadSnapshot(source, { ...context, logFor: (settings) => createLog(settings.log, role) });
}

export function loadNext(source: ConfigSource, log: Log, previous?: Snapshot): LoadedSnapshot {
  return loadSnapshot(source, {
    env: process.env,
    clock: systemClock,
    needsSecrets: true,
    logFor: () => log,
    previous,
  });
}

/** What a worker says when it is asked for its metrics. */
import { type Clock, every, type Timer } from "../../base/clock.ts";
import type { Snapshot } from "../../config/snapshot.ts";
import type { RedisConnection } from "../../connections/redis.ts";
import type { Gateway } from "../../pipeline/gateway.ts";
import type { HealthReport } from "../../routing/health.ts";
import { METRICS } from "../../telemetry/metrics.ts";
import { type Series, Tally } from "../../telemetry/tally.ts";

export interface WorkerMetrics {
  /** Since it was last asked. */
  readonly counted: readonly Series[];
  readonly gauges: readonly Series[];
}

export interface WorkerParts extends Pick<Gateway, "snapshot" | "health" | "quota" | "journal"> {
  readonly openCalls: number;
  readonly redis: RedisConnection | undefined;
}

const LOOP_SAMPLE_MS = 100;

export function watchEventLoop(tally: Tally, clock: Clock): Timer {
  let lastAt = clock.monotonic();
  return every(clock, LOOP_SAMPLE_MS, () => {
    const nowAt = clock.monotonic();
    tally.add(METRICS.eventLoopDelay, Math.max(nowAt - lastAt - LOOP_SAMPLE_MS, 0) / 1000);
    lastAt = nowAt;
  });
}

export function readGauges(parts: WorkerParts): readonly Series[] {
  const { health, quota, journal, redis } = parts;
  const snapshot = parts.snapshot();
  const gauges = new Tally();
  gauges.add(METRICS.workers, 1);
  gauges.add(METRICS.memory, process.memoryUsage.rss());
  gauges.add(METRICS.openStreams, parts.openCalls);
  gauges.add(METRICS.journalBytes, journal.bytes);
  gauges.add(METRICS.journalFull, Number(journal.full));
  if (redis) gauges.add(METRICS.redisUp, Number(redis.available));

  const report = health.report();
  for (const [target, open] of circuitsByLabel(snapshot, report)) {
    gauges.add(METRICS.circuitOpen, Number(open), providerOf(target), target);
  }
  const load = new Map(report.providers.map((each) => [each.provider, each]));
  for (const { name, settings } of snapshot.providers.values()) {
    gauges.add(METRICS.inFlight, load.get(name)?.inFlight ?? 0, name);
    gauges.add(METRICS.queued, load.get(name)?.queued ?? 0, name);
    if (!settings.limits) continue;
    const shares = Object.entries(snapshot.settings.models)
      .filter(([, { targets }]) => targets.some(({ provider }) => provider === name))
      // A pattern's targets exist only for some name that fits it.
      .flatMap(([alias]) => snapshot.model(alias.replaceAll("*", "any"))?.targets ?? [])
      .flatMap((target) => (target.provider.name === name ? quota.headroom(target) : []));
    gauges.add(METRICS.headroom, Math.min(1, ...shares), name);
  }
  return gauges.series;
}

/** Behind a pattern the caller names the target, so all such targets of a provider share the label `PROVIDER/*`. */
function circuitsByLabel({ settings }: Snapshot, { circuits }: HealthReport): Map<string, boolean> {
  const states = new Map<string, boolean>();
  for (const [alias, { targets }] of Object.entries(settings.models)) {
    for (const { provider, model = alias } of targets) {
      states.set(`${provider}/${model.includes("*") ? "*" : model}`, false);
    }
  }
  for (const { target, open } of circuits) {
    const label = states.has(target) ? target : `${providerOf(target)}/*`;
    if (open && states.has(label)) states.set(label, true);
  }
  return states;
}

function providerOf(targetId: string): string {
  return targetId.slice(0, targetId.indexOf("/"));
}

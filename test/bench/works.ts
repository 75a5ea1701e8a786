import { setTimeout as delay } from "node:timers/promises";
import type { Client, Job, Timing } from "./client.ts";
import { burst, closedLoop, openLoop, openStreams, times, timingsOf } from "./load.ts";
import { idleCpuUs, residentKiB } from "./meter.ts";
import { agentRequest, chatRequest, imageRequest } from "./requests.ts";
import { percentile, sum } from "./statistics.ts";

/** A gateway that has just started, and how hard to drive it. */
export interface Trial {
  client: Client;
  pid: number;
  model: string;
  /** A client of the provider itself, and a model that it serves. */
  direct: { client: Client; model: string };
  /** The length of one phase. */
  seconds: number;
  /** The part of each work's streams to run. Below 1, figures compare with no others. */
  scale: number;
  /** For a gateway that cannot keep pace with more. */
  maxLiveStreams: number;
}

export type Figures = Record<string, number>;

export interface Work {
  title: string;
  /** The figure that is shown as a multiple of plain Envoy's. */
  cost?: string;
  run(trial: Trial): Promise<Figures>;
}

const unaryJob = (model: string): Job => ({ request: chatRequest(model, false), tokens: 300, frameGapMs: 0 });
const streamJob = (model: string, tokens: number, frameGapMs: number): Job => ({
  request: chatRequest(model, true),
  tokens,
  frameGapMs,
});

const latencyAt = (timings: Timing[], percent: number) =>
  percentile(
    timings.map(({ totalMs }) => totalMs),
    percent,
  );

async function metered({ pid }: Trial, load: () => Promise<Timing[]>) {
  const cpuBefore = await idleCpuUs(pid);
  const startAt = performance.now();
  const timings = await load();
  const seconds = (performance.now() - startAt) / 1000;
  const cpuUs = (await idleCpuUs(pid)) - cpuBefore;
  return { timings, cpuUs, perSecond: timings.length / seconds, cores: cpuUs / seconds / 1e6 };
}

async function costPerCall(trial: Trial, job: Job, callers: number): Promise<Figures> {
  const { client, seconds } = trial;
  await closedLoop(client, job, callers, seconds);
  await idleCpuUs(trial.pid);
  const alone = await closedLoop(client, job, 1, seconds / 2);
  const { timings, cpuUs, perSecond, cores } = await metered(trial, () => closedLoop(client, job, callers, seconds));
  return { "CPU µs/call": cpuUs / timings.length, "calls/s": perSecond, cores, "p50 ms, alone": latencyAt(alone, 50) };
}

async function costPerChunk(trial: Trial): Promise<Figures> {
  const { client, model, scale } = trial;
  const streams = Math.min(200 * scale, trial.maxLiveStreams);
  await closedLoop(client, streamJob(model, 100, 5), Math.min(32, streams), trial.seconds / 2);
  const job = streamJob(model, 300 * scale, 25);
  // Opened over a second, and off the beat of the frames, so that these do not come in waves.
  const open = async (index: number) => client.call(await delay((index * 991) / streams, job));
  const { timings, cpuUs, cores } = await metered(trial, async () => timingsOf(await times(streams, open)));
  const chunks = sum(timings.map((timing) => timing.chunks));
  return {
    "CPU µs/chunk": cpuUs / chunks,
    streams,
    cores,
    "chunks/read": chunks / sum(timings.map(({ reads }) => reads)),
  };
}

async function costPerStream({ client, pid, model, seconds, scale }: Trial, count: number): Promise<Figures> {
  await closedLoop(client, streamJob(model, 10, 5), 4, Math.min(1, seconds));
  await idleCpuUs(pid);
  const before = residentKiB(pid);
  const calls = await openStreams(client, streamJob(model, 300, 5000), count * scale);
  await delay(seconds * 1000);
  const held = residentKiB(pid);
  for (const call of calls) call.leave();
  const streams = (await timingsOf(calls)).length;
  return { "KiB/stream": (held - before) / streams, streams, "MiB before": before / 1024, "MiB held": held / 1024 };
}

/** Puts the same load on the provider alone and on the gateway, and gives the difference at each percentile. */
async function addedLatency(
  trial: Trial,
  load: (client: Client, model: string) => Promise<Timing[]>,
): Promise<Figures> {
  const warm = async ({ client, model }: Trial["direct"]) => {
    await closedLoop(client, unaryJob(model), 64, trial.seconds / 2);
    await idleCpuUs(trial.pid);
    return load(client, model);
  };
  const [without, through] = [await warm(trial.direct), await warm(trial)];
  return Object.fromEntries(
    [50, 95, 99].map((at) => [`added p${at} ms`, latencyAt(through, at) - latencyAt(without, at)]),
  );
}

async function fullLoad(trial: Trial) {
  const load = () => closedLoop(trial.client, unaryJob(trial.model), 64, trial.seconds);
  await load();
  return metered(trial, load);
}

export const WORKS: Record<string, Work> = {
  unary: {
    title: "8 KB in, 300 tokens out, 32 callers",
    cost: "CPU µs/call",
    run: (trial) => costPerCall(trial, unaryJob(trial.model), 32),
  },
  stream: { title: "300 frames, 25 ms apart", cost: "CPU µs/chunk", run: costPerChunk },
  agent: {
    title: "400 KB in, 10 frames out, 8 callers",
    cost: "CPU µs/call",
    run: (trial) => costPerCall(trial, { request: agentRequest(trial.model), tokens: 10, frameGapMs: 2 }, 8),
  },
  hold: { title: "streams held open", cost: "KiB/stream", run: (trial) => costPerStream(trial, 2000) },

  latency: {
    title: "unary calls in an open loop, at half of the gateway's own full load",
    async run(trial) {
      const rate = (await fullLoad(trial)).perSecond / 2;
      const added = await addedLatency(trial, (client, model) =>
        openLoop(client, unaryJob(model), rate, trial.seconds * 2),
      );
      return { ...added, "calls/s": rate };
    },
  },
  burst: {
    title: "64 unary calls at once",
    run: (trial) =>
      addedLatency(trial, async (client, model) => {
        const job = unaryJob(model);
        const timings: Timing[] = [];
        for (let left = trial.seconds * 4; left > 0; left--)
          timings.push(...(await burst(client, await delay(200, job), 64)));
        return timings;
      }),
  },
  neighbour: {
    title: "100 unary calls a second, beside a 20 MB call each second",
    run: (trial) =>
      addedLatency(trial, async (client, model) => {
        const large = { request: imageRequest(model), tokens: 10, frameGapMs: 0 };
        const seconds = Math.ceil(trial.seconds * 2);
        const [small] = await Promise.all([
          openLoop(client, unaryJob(model), 100, seconds),
          openLoop(client, large, 1, seconds),
        ]);
        return small;
      }),
  },

  throughput: {
    title: "unary calls from 64 callers",
    async run(trial) {
      const { timings, perSecond, cores } = await fullLoad(trial);
      return { "calls/s": perSecond, cores, "p99 ms": latencyAt(timings, 99), MiB: residentKiB(trial.pid) / 1024 };
    },
  },
  crowd: {
    title: "a pod's worth of streams held open",
    cost: "KiB/stream",
    run: (trial) => costPerStream(trial, 5000),
  },
};

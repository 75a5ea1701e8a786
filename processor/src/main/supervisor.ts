/** Starts the ledger, the workers and Envoy, each before what needs it, and stops them in the reverse order. */
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { systemClock as clock, sleep, within } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import type { LoadedSnapshot } from "../config/load.ts";
import type { Settings } from "../config/schema.ts";
import type { ConfigSource } from "../config/source.ts";
import { formatAddress } from "../config/values.ts";
import { createRunDirectory, type EnvoyPlan } from "../envoy/plan.ts";
import { type Envoy, startEnvoy } from "../envoy/run.ts";
import { EndpointsInUse } from "./endpoints.ts";
import { externalEnvoy } from "./external-envoy.ts";
import { startLedger } from "./ledger.ts";
import { loadFirst, loadNext } from "./loaded.ts";
import { localSecret } from "./local-secret.ts";
import { checkLiveChange } from "./restart.ts";
import { logFetch, openSecrets } from "./secrets.ts";
import { Workers } from "./workers.ts";

const MAX_DEFAULT_WORKERS = 8;

export interface Supervisor {
  readonly url: string;
  /** Resolves when Envoy's own container is told to stop. */
  readonly stopRequested: Promise<void>;
  /** Resolves once every worker runs the new config. If it is refused, the last good one stays. One at a time. */
  apply(source: ConfigSource): Promise<void>;
  /** Lets open calls finish, until the grace period ends or `impatience` resolves. */
  stop(impatience: Promise<unknown>): Promise<void>;
}

export async function supervise(source: ConfigSource, envoyBinary: () => Promise<string>): Promise<Supervisor> {
  await using parts = new AsyncDisposableStack();
  const secrets = await openSecrets(source);
  parts.defer(() => secrets.close());
  let current = loadFirst(source, "supervisor");
  const { settings, dataDir, secret, resolvePath, log } = current;
  const external = settings.envoyDir === undefined ? undefined : externalEnvoy(resolvePath(settings.envoyDir), clock);
  const binary = external ? "envoy" : await envoyBinary();
  const promptHashKey = localSecret(dataDir, "prompt-hash.key", () => randomBytes(32).toString("hex"));

  const runDir = external?.dir ?? createRunDirectory();
  if (!external) parts.defer(() => rmSync(runDir, { recursive: true, force: true }));

  const ledger = await startLedger({ settings, dataDir, secret, clock, log });
  parts.defer(() => ledger.stop());

  let envoy: Envoy | undefined;
  const providerSocket = join(runDir, "providers.sock");
  const endpoints = new EndpointsInUse();
  const planFor = ({ settings, snapshot, secret }: LoadedSnapshot): EnvoyPlan => ({
    settings,
    baseDir: source.baseDir,
    proxyUrl: settings.proxy && secret(settings.proxy.url),
    endpoints: endpoints.with([current.snapshot, snapshot], clock.monotonic()),
    workers: workers.sockets,
    providerSocket,
  });
  const workers = new Workers({
    runDir,
    assignment: { source, providerSocket, promptHashKey },
    supervisor: { readSpend: (query) => ledger.readSpend(query) },
    onChange: () =>
      void envoy
        ?.update(planFor(current))
        .catch((error) => log.error({ cause: messageOf(error) }, "Envoy did not take the workers")),
    onEnded: (runId) => ledger.workerEnded(runId),
    clock,
    log,
  });
  parts.defer(() => workers.stop());
  secrets.onFetch((fetch) => {
    logFetch(log, fetch);
    workers.shareSecrets();
  });
  await workers.start(workerCount(settings));

  const front = await startEnvoy({ binary, launch: external?.launch, dir: runDir, plan: planFor(current), clock, log });
  parts.defer(() => front.stop());
  envoy = front;

  const running = parts.move();
  return {
    url: `${settings.tls ? "https" : "http"}://${formatAddress(front.address)}`,
    stopRequested: external?.stopRequested ?? new Promise(() => {}),

    async apply(nextSource) {
      const nextSecrets = await secrets.prepare(nextSource);
      const next = loadNext(nextSource, log);
      checkLiveChange(current.settings, next.settings);
      // Envoy goes first, so that no worker names a cluster that is not there yet.
      await front.update(planFor(next));
      endpoints.retire(current.snapshot, clock.monotonic());
      current = next;
      nextSecrets.adopt();
      log.level = next.settings.log.level;
      ledger.reconfigure(next.settings);
      await workers.configure(nextSource);
    },

    async stop(impatience) {
      const { delay, grace } = current.settings.shutdown;
      log.info("stopping once open calls have ended; a second signal cuts them");
      await workers.failReadiness();
      const drained = sleep(clock, delay).then(() => within(clock, grace, "Finishing the open calls", front.drain()));
      await Promise.race([drained, impatience]).catch((error) => log.warn(messageOf(error)));
      await running.disposeAsync();
    },
  };
}

function workerCount({ workers, redis }: Settings): number {
  return workers ?? (redis ? Math.min(Math.ceil(availableParallelism() / 2), MAX_DEFAULT_WORKERS) : 1);
}

/** Keeps a process on the newest config that it can run: its file as last saved, under the admin API's changes. */
import { isDeepStrictEqual } from "node:util";
import type { Keyholder } from "../admin/credentials.ts";
import { type ConfigRecord, digestOf } from "../admin/versions.ts";
import { type Clock, sleep, type Timer } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { shareable } from "../config/history-secrets.ts";
import type { LoadedSnapshot } from "../config/load.ts";
import type { OpenCredential } from "../config/overlay.ts";
import { leavesOf, type Tree } from "../config/overlay-tree.ts";
import { type ConfigSource, parseConfigSource, readConfigSource } from "../config/source.ts";
import { signatureOf, watchFiles } from "./watch.ts";

export interface ConfigFile {
  readonly source: ConfigSource;
  /** Without secrets. */
  readonly shared: Tree;
}

export interface LiveOptions {
  /** Undefined where there is no control plane. */
  newest(this: void): ConfigRecord | undefined;
  readonly keyholder: Pick<Keyholder, "fetch" | "open">;
  /** Throws unless the file is valid by itself, as it must be for the next start. */
  checkFile(source: ConfigSource): Promise<void>;
  readonly clock: Clock;
  readonly log: Log;
}

export interface Runner {
  loaded(): LoadedSnapshot;
  /** If it throws, what ran before goes on. */
  apply(source: ConfigSource): Promise<void>;
  /** After each round, whatever came of it. */
  settled(fileChanged: boolean): void;
}

const RETRY_MS = 5000;
/** How long a new version waits for its credentials to be decrypted. Later ones follow by themselves. */
const UNSEAL_PATIENCE_MS = 500;

export class LiveConfig {
  readonly #options: LiveOptions;
  #runner: Runner | undefined;
  #file: ConfigFile;
  #record: ConfigRecord | undefined;
  #source: ConfigSource;
  /** Stands for the certificates that the running config was applied with. */
  #certificates = "";
  #refusal: string | undefined;
  #fileIsDue = false;
  #round: Promise<void> = Promise.resolve();
  #nextRound: Promise<void> | undefined;
  #watch: Timer | undefined;
  #retry: Timer | undefined;

  constructor(source: ConfigSource, options: LiveOptions) {
    this.#options = options;
    this.#file = fileOf(source);
    this.#source = source;
  }

  /** The last good one. */
  get file(): ConfigFile {
    return this.#file;
  }

  /** Why the process is not on the newest config, if it is not. */
  get refusal(): string | undefined {
    return this.#refusal;
  }

  /** The config to start with. */
  async first(): Promise<ConfigSource> {
    const { newest, keyholder } = this.#options;
    this.#record = newest();
    await keyholder.fetch(this.#record?.credentials ?? []);
    this.#source = compose(this.#file, this.#record, keyholder.open(this.#record?.credentials ?? []));
    return this.#source;
  }

  follow(runner: Runner, certificatesAtStart: string): void {
    const { path } = this.#file.source;
    this.#runner = runner;
    this.#certificates = certificatesAtStart;
    const paths = (): string[] => (path ? [path, ...certificatesOf(runner.loaded())] : []);
    this.#watch = watchFiles(this.#options.clock, paths, () => {
      this.#fileIsDue = path !== undefined;
      void this.refresh();
    });
  }

  /** Applies the config again though it reads the same, because a secret that it names has changed. */
  reload(): void {
    this.#certificates = "stale";
    void this.refresh();
  }

  /** Resolves once whatever has changed so far is applied or refused. Rounds run one at a time. */
  refresh(): Promise<void> {
    this.#nextRound ??= this.#round.then(() => {
      this.#nextRound = undefined;
      this.#round = this.#runner ? this.#reconcile(this.#runner) : this.#round;
      return this.#round;
    });
    return this.#nextRound;
  }

  async stop(): Promise<void> {
    this.#runner = undefined;
    this.#watch?.cancel();
    await this.#round;
    this.#retry?.cancel();
  }

  async #reconcile(runner: Runner): Promise<void> {
    const { keyholder, clock, log } = this.#options;
    const before = this.#file;
    const refusals: string[] = [];
    const refuse = (error: unknown): undefined => void refusals.push(messageOf(error));
    const saved = this.#fileIsDue ? await this.#readFile().catch(refuse) : undefined;
    const newest = this.#options.newest();
    await Promise.race([keyholder.fetch(newest?.credentials ?? []), sleep(clock, UNSEAL_PATIENCE_MS)]);

    // Neither a bad file nor a version that does not fit this file may keep the other, or a kill switch, from working.
    const fallback = this.#record && newest && { ...this.#record, switches: newest.switches };
    const candidates = [saved, before].flatMap((file) =>
      file ? [newest, fallback].map((it) => [file, it] as const) : [],
    );
    for (const [file, record] of candidates) {
      if (await this.#run(runner, file, record).catch(refuse)) break;
    }

    const [refusal] = refusals;
    if (refusal && refusal !== this.#refusal) {
      log.error({ cause: refusal }, "a config change was refused, and the last good config stays");
    }
    this.#refusal = refusal;
    // What refused it may pass: a missing secret, a name server, or Vault.
    const lacksKey = this.#source.overlay?.credentials.some(({ apiKey }) => apiKey === undefined);
    this.#fileIsDue ||= refusal !== undefined && before.source.path !== undefined;
    this.#retry?.cancel();
    this.#retry = refusal || lacksKey ? clock.after(RETRY_MS, () => void this.refresh()) : undefined;
    runner.settled(this.#file !== before);
  }

  async #readFile(): Promise<ConfigFile | undefined> {
    this.#fileIsDue = false;
    const { source } = this.#file;
    const { text } = readConfigSource(source.path ?? source.name);
    if (text === source.text) return undefined;
    await this.#options.checkFile({ ...source, text });
    return fileOf({ ...source, text });
  }

  async #run(runner: Runner, file: ConfigFile, record: ConfigRecord | undefined): Promise<true> {
    const source = compose(file, record, this.#options.keyholder.open(record?.credentials ?? []));
    const certificates = signatureOfCertificates(runner.loaded());
    if (!isDeepStrictEqual(source, this.#source) || certificates !== this.#certificates) {
      await runner.apply(source);
      this.#options.log.info({ version: runner.loaded().snapshot.version }, "applied the config");
    }
    [this.#file, this.#record, this.#source, this.#certificates] = [file, record, source, certificates];
    return true;
  }
}

export function fileOf(source: ConfigSource): ConfigFile {
  return { source, shared: shareable(parseConfigSource(source).value) };
}

/** To be checked or explained, for which no credential need be decrypted. */
export function withStandIns(file: ConfigFile, record: ConfigRecord): ConfigSource {
  return compose(
    file,
    record,
    record.credentials.map((credential) => ({ ...credential, apiKey: "stand-in" })),
  );
}

/** A rollback of the file holds only for the file that it was made against. */
function compose(file: ConfigFile, record: ConfigRecord | undefined, credentials: OpenCredential[]): ConfigSource {
  if (!record) return file.source;
  const { version, fileDigest, restored, entries, switches } = record;
  const digest = digestOf(file.shared);
  const named = digest === fileDigest ? { version: `${version}`, restored } : { version: `${version}+${digest}` };
  return { ...file.source, overlay: { ...named, entries, switches, credentials } };
}

/** Every setting that names a certificate, key or authority is called `somethingFile`. */
function certificatesOf({ settings, resolvePath }: LoadedSnapshot): string[] {
  let paths = knownCertificates.get(settings);
  paths ??= [...leavesOf({ ...settings, teams: undefined, models: undefined })].flatMap(([path, value]) =>
    typeof value === "string" && String(path.at(-1)).endsWith("File") ? resolvePath(value) : [],
  );
  knownCertificates.set(settings, paths);
  return paths;
}

const knownCertificates = new WeakMap<object, string[]>();

export function signatureOfCertificates(loaded: LoadedSnapshot): string {
  return certificatesOf(loaded).map(signatureOf).join();
}

/** From settings to the ledger's connections, for the gateway and the command line alike. */
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "../base/clock.ts";
import { codeOf, messageOf, UserError } from "../base/errors.ts";
import type { Secret } from "../base/secret.ts";
import type { Settings } from "../config/schema.ts";
import type { ResolveSecret } from "../config/secrets.ts";
import { type Nats, openNats } from "../connections/nats.ts";
import type { Books, BooksOptions } from "../ledger/books.ts";
import { ingest } from "../ledger/ingest.ts";
import type { Rules } from "../ledger/upkeep.ts";
import type { Log } from "../telemetry/log.ts";
import { JournalReader } from "../usage/journal-reader.ts";
import type { UsageStream } from "../usage/stream.ts";

export interface LedgerContext {
  readonly settings: Settings;
  readonly dataDir: string;
  readonly secret: ResolveSecret;
  readonly clock: Clock;
  readonly log: Log;
}

export function booksOptionsOf({ settings, dataDir, secret, clock, log }: LedgerContext): BooksOptions {
  const database = optional(secret, "database", settings.database);
  const clickHouse = optional(secret, "ledger.clickhouse", settings.ledger.clickhouse);
  return { dataDir, database, clickHouse, clock, log };
}

export function rulesOf({ alerts, ledger }: Settings, secret: ResolveSecret): Rules {
  const webhooks = Object.entries(alerts.webhooks).map(([name, hook]) => {
    const setting = `alerts.webhooks.${name}`;
    const url = required(secret, `${setting}.url`, hook.url);
    if (!/^https?:$/.test(URL.parse(url.reveal())?.protocol ?? "")) {
      throw new UserError(`"${setting}.url" must be an address that starts with https:// or http://.`);
    }
    return { name, format: hook.format, url, secret: optional(secret, `${setting}.secret`, hook.secret) };
  });
  return { webhooks, spike: alerts.spike, retention: ledger.retention };
}

/** Undefined without `nats`. It does not connect yet. */
export async function openStream(context: LedgerContext): Promise<{ nats: Nats; stream: UsageStream } | undefined> {
  const { settings, dataDir, secret, log } = context;
  if (settings.nats === undefined) return undefined;
  const nats = openNats(required(secret, "nats", settings.nats));
  const ledgerName = settings.database === undefined ? embeddedLedgerName(dataDir) : "shared";
  const { UsageStream } = await import("../usage/stream.ts");
  return { nats, stream: new UsageStream({ nats, ledgerName, replicas: settings.ledger.streamReplicas, log }) };
}

/** Puts what is in this machine's journals into the ledger now, and leaves the journals to whoever ships them. */
export function catchUp(books: Books, dataDir: string): Promise<void> {
  const reader = new JournalReader({
    dataDir,
    clock: books.clock,
    deliver: (batch) => ingest(books, [batch]),
    trim: false,
  });
  return reader.drain();
}

function embeddedLedgerName(dataDir: string): string {
  const path = join(dataDir, "ledger.name");
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    writeFileSync(path, randomUUID(), { flag: "wx", flush: true });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  return readFileSync(path, "utf8").trim();
}

function required(secret: ResolveSecret, setting: string, reference: string): Secret {
  try {
    return secret(reference);
  } catch (error) {
    throw new UserError(`"${setting}" cannot be read: ${messageOf(error)}.`);
  }
}

function optional(secret: ResolveSecret, setting: string, reference: string | undefined): Secret | undefined {
  return reference === undefined ? undefined : required(secret, setting, reference);
}

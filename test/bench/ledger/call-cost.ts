/** What accounting adds to each call, in CPU time. */
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { systemClock as clock } from "../../../processor/src/base/clock.ts";
import { UsageEventSchema } from "../../../processor/src/gen/sluice/usage/v1/usage_pb.ts";
import { openBooks } from "../../../processor/src/ledger/books.ts";
import { ingest } from "../../../processor/src/ledger/ingest.ts";
import { silentLog as log } from "../../../processor/src/telemetry/log.ts";
import { aCall, opening } from "../../../processor/src/usage/calls.test-support.ts";
import { usageEvent } from "../../../processor/src/usage/events.ts";
import { openJournal } from "../../../processor/src/usage/journal.ts";
import { JournalReader } from "../../../processor/src/usage/journal-reader.ts";
import { tempDir } from "../../support/processes.ts";

/** At 1,500 calls a second: the calls between two shipments, and about those in one turn of the event loop. */
const CALLS_A_SHIPMENT = 375;
const CALLS_A_TURN = 3;
const SHIPMENTS = 40;

async function cpuMicros(work: () => unknown): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

export async function measureCallCost(): Promise<Record<string, number>> {
  const dataDir = tempDir();
  const journal = openJournal({ dataDir, runId: "run", maxBytes: 1 << 30, clock, log });
  const books = await openBooks({ dataDir, clock, log });
  const reader = new JournalReader({ dataDir, clock, trim: true, deliver: (batch) => ingest(books, [batch]) });
  const micros = { journal: 0, "embedded ledger": 0, "own encoder": 0, "library's toBinary": 0 };
  // The first half warms up.
  for (let shipment = -SHIPMENTS; shipment < SHIPMENTS; shipment++) {
    const calls = Array.from({ length: CALLS_A_SHIPMENT }, () => aCall({ startedAtMs: Date.now() }));
    const opens = calls.map(opening);
    const message = fromBinary(UsageEventSchema, usageEvent.encode(aCall()));
    const works = {
      async journal() {
        for (let at = 0; at < calls.length; at += CALLS_A_TURN) {
          await Promise.all(opens.slice(at, at + CALLS_A_TURN).map((open) => journal.open(open)));
          for (const call of calls.slice(at, at + CALLS_A_TURN)) journal.close(call);
        }
      },
      "embedded ledger": () => reader.drain(),
      "own encoder": () => calls.map((call) => usageEvent.encode(call)),
      "library's toBinary": () => calls.map(() => toBinary(UsageEventSchema, message)),
    };
    for (const name of Object.keys(works) as (keyof typeof works)[]) {
      const spent = await cpuMicros(works[name]);
      if (shipment >= 0) micros[name] += spent / (SHIPMENTS * CALLS_A_SHIPMENT);
    }
  }
  await journal.stop();
  await books.sql.close();
  return micros;
}

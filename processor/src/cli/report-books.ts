import { systemClock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { type Books, openBooks } from "../ledger/books.ts";
import { DAY_MS, type Period } from "../ledger/periods.ts";
import { findGaps } from "../ledger/runs.ts";
import { describeGap } from "../ledger/watch.ts";
import { booksOptionsOf, catchUp, type LedgerContext } from "../main/ledger-setup.ts";
import { createLog } from "../telemetry/log.ts";
import { type ConfigOptions, loadSettings } from "./config-option.ts";

const GAPS_SHOWN = 5;

/** Opens the ledger and first gives it this machine's journals, so it does not matter whether a gateway runs. */
export async function withBooks(
  options: ConfigOptions,
  work: (books: Books, context: LedgerContext) => Promise<void>,
): Promise<void> {
  const log = createLog({ level: "warn", format: "text" }, "cli");
  const context = { ...(await loadSettings(options)), clock: systemClock, log };
  const books = await openBooks(booksOptionsOf(context));
  try {
    await catchUp(books, context.dataDir).catch((error: unknown) =>
      warn(`The newest calls may be missing, since the journals could not be stored: ${messageOf(error)}`),
    );
    await work(books, context);
  } finally {
    await books.sql.close();
  }
}

/** A gap is known only by when its run was last alive, so any run that outlived the period's start may touch it. */
export async function warnOfGaps(books: Books, { fromMs = 0 }: Partial<Period>): Promise<void> {
  const gaps = (await findGaps(books)).filter((gap) => gap.lastAliveAtMs >= fromMs - DAY_MS);
  for (const gap of gaps.slice(0, GAPS_SHOWN)) warn(describeGap(gap));
  if (gaps.length > GAPS_SHOWN) warn(`There are ${gaps.length} gaps in all. "sluice usage --gaps" lists them.`);
}

export function warn(message: string): void {
  console.error(`warning: ${message}`);
}

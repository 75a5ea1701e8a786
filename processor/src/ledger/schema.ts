/** The ledger's tables. Columns are spelt out, not derived, because a released step must never change. */
import type { Sql } from "../connections/sql.ts";
import type { Migration } from "../connections/sql-migrations.ts";

const OWNERS = "team app cost_center environment model provider";
const ROUTES = `${OWNERS} provider_model region data_class prompt line`;
const MEASURES = `calls errors fallbacks cache_hits estimated_calls attempts input cache_read cache_write output
  reasoning unpriced_attempts unpriced_input unpriced_output duration_ms overhead_micros cost_micro cost_pico
  estimated_cost_micro estimated_cost_pico cache_saved_micro cache_saved_pico
  prompt_cache_saved_micro prompt_cache_saved_pico`;

const FIRST_ROLLUPS = [
  { table: "ledger_days", texts: ROUTES, integers: MEASURES },
  { table: "ledger_hours", texts: ROUTES, integers: MEASURES },
  { table: "ledger_people", texts: `${OWNERS} key tenant user`, integers: MEASURES },
  { table: "ledger_tags", texts: `${OWNERS} tag`, integers: MEASURES },
  {
    table: "ledger_spend",
    texts: "run team app key environment tenant user model",
    integers: "unpriced_input unpriced_output cost_micro cost_pico",
  },
];
const FIRST_CALL_TEXTS = "run team app key tenant user session model data_class providers tags";

function columns(names: string, type: string): string {
  return names
    .split(/\s+/)
    .map((name) => `"${name}" ${type}`)
    .join(", ");
}

export function sqlMigrations(engine: Sql["engine"]): Migration[] {
  const text = "TEXT NOT NULL";
  const integer = "BIGINT NOT NULL";
  // Ids must sort byte by byte, whatever the database's language.
  const sortable = engine === "postgres" ? 'TEXT COLLATE "C"' : "TEXT";
  // A rollup is read a period at a time and updated in place.
  const rollupLayout = engine === "postgres" ? "WITH (fillfactor = 80)" : "WITHOUT ROWID";
  return [
    [
      `CREATE TABLE ledger_calls (id ${sortable} PRIMARY KEY, ${columns("started_at sequence status", integer)},
         ${columns(FIRST_CALL_TEXTS, text)}, event BYTEA NOT NULL)`,
      ...FIRST_ROLLUPS.map(
        ({ table, texts, integers }) =>
          `CREATE TABLE ${table} (start ${integer}, cell ${sortable}, ${columns(texts, text)},
             ${columns(integers, integer)}, PRIMARY KEY (start, cell)) ${rollupLayout}`,
      ),
      `CREATE TABLE ledger_open_calls (id TEXT PRIMARY KEY, run ${text}, sequence ${integer}, event BYTEA NOT NULL)`,
      `CREATE TABLE ledger_runs (id TEXT PRIMARY KEY, received ${text}, unrecorded_cost ${text},
         ${columns("heard_at alive_at ended unrecorded_calls", integer)})`,
      `CREATE TABLE ledger_months (month TEXT PRIMARY KEY, statement ${text})`,
      `CREATE TABLE ledger_alerts (id TEXT PRIMARY KEY, raised_at ${integer}, alert ${text}, routed ${integer})`,
      "CREATE INDEX ledger_alerts_new ON ledger_alerts (id) WHERE routed = 0",
      `CREATE TABLE ledger_deliveries (alert_id ${text}, webhook ${text}, ${columns("due_at tries", integer)},
         PRIMARY KEY (alert_id, webhook))`,
      `CREATE TABLE ledger_outbox (token TEXT PRIMARY KEY, statement ${text}, rows_json ${text})`,
    ],
    { index: "ledger_calls_by_app", on: "ledger_calls (team, app, id)" },
    { index: "ledger_calls_failed", on: "ledger_calls (id) WHERE status NOT BETWEEN 1 AND 399" },
  ];
}

/** ClickHouse has no transactions, so each of these can be repeated and all run at every start. */
export function clickHouseMigrations(): string[] {
  const settings = "SETTINGS non_replicated_deduplication_window = 1000";
  const byMonthOf = (column: string): string => `PARTITION BY toYYYYMM(toDateTime(intDiv(${column}, 1000), 'UTC'))`;
  return [
    `CREATE TABLE IF NOT EXISTS ledger_calls (id String, started_at Int64, sequence UInt64, status Int64,
       ${columns(FIRST_CALL_TEXTS, "String")}, event String CODEC(ZSTD))
     ENGINE = ReplacingMergeTree(sequence) ${byMonthOf("started_at")} ORDER BY id
     ${settings}, index_granularity = 1024`,
    ...FIRST_ROLLUPS.map(
      ({ table, texts, integers }) =>
        `CREATE TABLE IF NOT EXISTS ${table} (start Int64, cell String, ${columns(texts, "String")},
           ${columns(integers, "Int64")})
         ENGINE = SummingMergeTree ${byMonthOf("start")} ORDER BY (start, cell) ${settings}`,
    ),
  ];
}

/** ClickHouse over its HTTP interface. */
import { messageOf, UserError } from "../base/errors.ts";
import type { Secret } from "../base/secret.ts";
import { narrowInteger, type Queries, type SqlParameter } from "./sql.ts";

export interface ClickHouse extends Queries {
  /** For statements that return no rows. `data` is what an INSERT's format clause refers to. */
  execute(statement: string, settings?: Readonly<Record<string, string>>, data?: string): Promise<void>;
}

interface Result {
  readonly meta: readonly { readonly name: string; readonly type: string }[];
  readonly data: readonly (readonly unknown[])[];
}

const TIMEOUT_MS = 30_000;
/** The default of 256 KB would not hold the ids of one batch. */
const MAX_QUERY_BYTES = String(16 << 20);

export function openClickHouse(address: Secret): ClickHouse {
  if (!URL.canParse(address.reveal())) {
    throw new UserError('"ledger.clickhouse" must be an address such as https://user:password@host:8443/database.');
  }
  return {
    oneOf: (column, parameter) => `${column} IN ${parameter}`,
    async query<Row>(text: string, parameters: readonly SqlParameter[] = []) {
      const statement = text.replace(/\$(\d+)/g, (_, place: string) => literal(parameters[Number(place) - 1]));
      const settings = { max_query_size: MAX_QUERY_BYTES, output_format_json_quote_64bit_integers: "1" };
      const { meta, data } = JSON.parse(await post(address, `${statement} FORMAT JSONCompact`, settings)) as Result;
      return data.map((values) =>
        Object.fromEntries(meta.map(({ name, type }, index) => [name, read(type, values[index])])),
      ) as Row[];
    },
    async execute(statement, settings = {}, data = "") {
      await post(address, `${statement}\n${data}`, settings);
    },
  };
}

/** The server's own parameters travel in the URL, where a batch's ids do not fit. Only hex digits reach the SQL. */
function literal(value: SqlParameter | undefined): string {
  if (value === undefined || value === null) return "NULL";
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  if (typeof value === "string" || value instanceof Uint8Array) return `x'${Buffer.from(value).toString("hex")}'`;
  return `[${value.map(literal).join()}]`;
}

function read(type: string, value: unknown): unknown {
  return /^U?Int\d+$/.test(type) ? narrowInteger(BigInt(value as string)) : value;
}

async function post(address: Secret, body: string, settings: Readonly<Record<string, string>>): Promise<string> {
  const { origin, username, password, pathname } = new URL(address.reveal());
  const database = decodeURIComponent(pathname.slice(1)) || "default";
  const login = Buffer.from(`${decodeURIComponent(username) || "default"}:${decodeURIComponent(password)}`);
  try {
    // Without the wait, a failure can come after a 200 has been sent.
    const query = new URLSearchParams({ database, wait_end_of_query: "1", ...settings });
    const response = await fetch(`${origin}/?${query.toString()}`, {
      method: "POST",
      headers: { authorization: `Basic ${login.toString("base64")}` },
      body,
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`it answered ${response.status}: ${text.slice(0, 300).trim()}`);
    return text;
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new UserError(`The server in "ledger.clickhouse" cannot be used: ${messageOf(cause)}.`);
  }
}

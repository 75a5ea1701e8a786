import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { useQuery } from "@connectrpc/connect-query";
import {
  type Measures,
  MeasuresSchema,
  type QueryTotalsRequestSchema,
  type QueryTotalsResponse,
  type Total,
  UsageService,
} from "../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { boundsOf, type Period } from "../lib/period.ts";
import { RECENT } from "./client.ts";
import type { Loadable } from "./pages.ts";

export type Where = Readonly<Record<string, string | undefined>>;

export interface TotalsQuery {
  readonly period: Period;
  readonly by?: string[];
  readonly where?: Where;
  /** Each measure that is left out makes the query quicker. */
  readonly only: string[];
  readonly limit?: number;
}

const NOTHING = create(MeasuresSchema, { costUsd: "0", cacheSavedUsd: "0", promptCacheSavedUsd: "0" });

export function totalsRequest(query: TotalsQuery): MessageInitShape<typeof QueryTotalsRequestSchema> {
  const { period, by, where = {}, only, limit = 20_000 } = query;
  const given = Object.entries(where).flatMap(([name, value]) => (value ? [[name, value] as const] : []));
  return { ...boundsOf(period), by, only, where: Object.fromEntries(given), pageSize: limit };
}

export function useTotals(query: TotalsQuery): Loadable<QueryTotalsResponse> {
  return useQuery(UsageService.method.queryTotals, totalsRequest(query), RECENT);
}

export function measuresOf(total: Total | undefined): Measures {
  return total?.measures ?? NOTHING;
}

export function sumOf(response: QueryTotalsResponse): Measures {
  return response.sum ?? NOTHING;
}

/** Looks up a response's totals by one of its groupings. */
export function indexBy(totals: readonly Total[], grouping: string): (name: string) => Measures {
  const index = new Map(totals.map((total) => [total.group[grouping], total]));
  return (name) => measuresOf(index.get(name));
}

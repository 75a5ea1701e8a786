import { createQueryOptions } from "@connectrpc/connect-query";
import { useQueries } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { type Measures, type Total, UsageService } from "../../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { RECENT, transport } from "../../api/client.ts";
import { type Pages, usePages } from "../../api/pages.ts";
import { useSession } from "../../api/session.ts";
import { indexBy, measuresOf, sumOf, totalsRequest, useTotals, type Where } from "../../api/totals.ts";
import { DIMENSIONS, type Dimension, href, isOneOf, pick, useFilters, usePeriod, useTeam } from "../../lib/filters.ts";
import { compact, count, NONE, percent, plural, ratio } from "../../lib/format.ts";
import { axisUsd, pico, plotted, total, usd } from "../../lib/money.ts";
import { bucketsOf, type Period, wholeDays } from "../../lib/period.ts";
import { Chart, colorAt, REST, Swatch } from "../../ui/chart.tsx";
import { Segments } from "../../ui/fields.tsx";
import { Chips, PeriodPicker, TeamPicker } from "../../ui/filters.tsx";
import { Card, Page, Stat } from "../../ui/layout.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { PagedTable } from "../../ui/table.tsx";
import { Meter, Money } from "../../ui/values.tsx";
import { SpendTabs } from "./tabs.tsx";

interface View {
  readonly period: Period;
  readonly by: Dimension;
  readonly where: Where;
}

const PEOPLE: readonly Dimension[] = ["user", "tenant", "key"];
const DRILL_ORDER: readonly Dimension[] = ["team", "app", "model", "provider"];
const CHARTED = 5;
const { team: _, ...CHIPS } = DIMENSIONS;

/** The ledger keeps totals by person or by tag, never both, and only for whole days. */
function useView(): View & { choices: Dimension[] } {
  const [filters] = useFilters();
  const where: Where = { ...pick(filters, Object.keys(DIMENSIONS)), team: useTeam() };
  const excluded = where.tag ? PEOPLE : PEOPLE.some((name) => where[name]) ? ["tag"] : [];
  const choices = Object.keys(DIMENSIONS).flatMap((name) =>
    isOneOf(DIMENSIONS, name) && !excluded.includes(name) ? name : [],
  );
  const by = choices.find((name) => name === filters.by) ?? DRILL_ORDER.find((name) => !where[name]) ?? "model";
  const period = usePeriod("30d");
  const daily = [...PEOPLE, "tag"].some((name) => name === by || where[name]);
  return { period: daily && period.unit === "hour" ? wholeDays(period) : period, by, where, choices };
}

export function Spend(): ReactNode {
  const [, setFilters] = useFilters();
  const { choices, ...view } = useView();
  const { period, by, where } = view;
  const only = ["calls", "cost", "estimatedCost", "unpricedAttempts", "cacheHits", "cacheSaved", "promptCacheSaved"];
  const overTime = useTotals({ period, where, by: [period.unit], only });
  const sum = overTime.data && sumOf(overTime.data);
  // Two teams may each have an app of one name.
  const ranking = { period, where, by: by === "app" ? ["team", "app"] : [by], limit: 25 };
  const request = totalsRequest({
    ...ranking,
    only: ["calls", "input", "cacheRead", "cacheWrite", "output", "cost", "unpricedAttempts"],
  });
  const groups = usePages(UsageService.method.queryTotals, request, (page) => page.totals, RECENT);
  const pickers = (
    <>
      <Chips labels={CHIPS} />
      <TeamPicker />
      <PeriodPicker period={period} />
    </>
  );
  const grouping = (
    <Segments
      label="Group by"
      value={by}
      options={choices.map((name) => [name, DIMENSIONS[name]])}
      onChange={(name) => setFilters({ by: name })}
    />
  );
  return (
    <Page title="Spend" actions={pickers}>
      <SpendTabs />
      {!overTime.error && <Figures sum={sum} />}
      <Card title={`Cost by ${by}`} note={by === "tag" && "A call counts under each of its tags."} actions={grouping}>
        <Loaded query={overTime}>
          {({ totals }) =>
            totals.length > 0 && <Trend {...view} all={totals} top={groups.data?.slice(0, CHARTED) ?? []} />
          }
        </Loaded>
        {!overTime.error && <Ranking {...view} groups={groups} whole={plotted(sum?.costUsd ?? "0")} />}
      </Card>
    </Page>
  );
}

function Figures({ sum }: { sum: Measures | undefined }): ReactNode {
  const unpriced = sum?.unpricedAttempts && `Without ${plural(sum.unpricedAttempts, "attempt")} of unknown price`;
  const estimated = sum && pico(sum.estimatedCostUsd) > 0n && `${usd(sum.estimatedCostUsd)} of it is estimated`;
  return (
    <dl className="stats">
      <Stat
        label="Cost"
        value={sum && <Money amount={sum.costUsd} />}
        note={unpriced || estimated || (sum?.calls && "From the usage that providers reported")}
      />
      <Stat
        label="Calls"
        value={sum && count(sum.calls)}
        note={sum?.calls && `${usd(pico(sum.costUsd) / BigInt(sum.calls), 4)} each`}
      />
      <Stat
        label="Saved by Sluice's cache"
        value={sum && <Money amount={sum.cacheSavedUsd} />}
        note={sum?.calls && `${percent(ratio(sum.cacheHits, sum.calls))} of calls`}
      />
      <Stat
        label="Saved by prompt caches"
        value={sum && <Money amount={sum.promptCacheSavedUsd} />}
        note="After the price of writing"
      />
    </dl>
  );
}

function nameOf({ group }: Total, by: Dimension): string {
  return by === "app" ? `${group.team}/${group.app}` : (group[by] ?? "");
}

/** Each line is asked for alone, so that 10,000 users cost no more than five. */
function Trend({ period, by, where, all, top }: View & { all: Total[]; top: Total[] }): ReactNode {
  const [, setFilters] = useFilters();
  const named = top.filter((row) => nameOf(row, by));
  const lines = useQueries({
    queries: named.map(({ group }) => {
      const request = totalsRequest({ period, by: [period.unit], where: { ...where, ...group }, only: ["cost"] });
      return { ...createQueryOptions(UsageService.method.queryTotals, request, { transport }), ...RECENT };
    }),
  });
  const buckets = bucketsOf(period);
  const costsIn = (totals: Total[] = []): string[] =>
    buckets.map(indexBy(totals, period.unit)).map(({ costUsd }) => costUsd);
  const costs = lines.map(({ data }) => costsIn(data?.totals));
  const series = named.map((row, index) => ({
    name: nameOf(row, by),
    color: colorAt(top.indexOf(row)),
    values: costs[index]?.map(plotted) ?? [],
  }));
  const rest = costsIn(all).map((cost, index) =>
    Math.max(plotted(pico(cost) - total(costs.map((line) => line[index] ?? "0"))), 0),
  );
  // Tags overlap, so they cannot be stacked.
  const stacked = by !== "tag";
  return (
    <Chart
      tall
      label={`Cost by ${by}`}
      kind={stacked ? "bars" : "lines"}
      buckets={buckets}
      series={stacked && rest.some(Boolean) ? [...series, { name: "All others", color: REST, values: rest }] : series}
      format={(value) => usd(value.toFixed(12))}
      axisFormat={axisUsd}
      onPick={(bucket) => setFilters({ period: bucket })}
    />
  );
}

function Ranking({ period, by, where, groups, whole }: View & { groups: Pages<Total>; whole: number }): ReactNode {
  const { can } = useSession();
  const within = ({ group }: Total): Where => ({ ...where, ...group, period: period.name });
  const share = (row: Total): number | undefined => ratio(plotted(measuresOf(row).costUsd), whole);
  const tokensIn = ({ input, cacheRead, cacheWrite }: Measures): number => input + cacheRead + cacheWrite;
  const cost = ({ costUsd, unpricedAttempts }: Measures): string | undefined =>
    unpricedAttempts > 0 && pico(costUsd) === 0n ? undefined : costUsd;
  const color = (row: Total): string => {
    const place = groups.data?.indexOf(row) ?? CHARTED;
    return place < CHARTED && nameOf(row, by) ? colorAt(place) : REST;
  };
  return (
    <PagedTable
      label={`Ranking by ${by}`}
      pages={groups}
      keyOf={(row) => nameOf(row, by)}
      empty={<Empty title="Nothing was spent here">Try a longer period, or remove a filter.</Empty>}
      columns={[
        {
          head: DIMENSIONS[by],
          cell: (row) => (
            <span className="inline">
              <Swatch color={color(row)} />
              {nameOf(row, by) ? (
                <Link className="clipped" href={href("/spend", within(row))}>
                  {nameOf(row, by)}
                </Link>
              ) : (
                <span className="muted">No {by}</span>
              )}
            </span>
          ),
        },
        {
          head: "Calls",
          kind: "number",
          cell: (row) =>
            can(UsageService.method.listCalls) && nameOf(row, by) ? (
              <Link href={href("/calls", within(row))} title={`The calls of ${nameOf(row, by)}`}>
                {count(measuresOf(row).calls)}
              </Link>
            ) : (
              count(measuresOf(row).calls)
            ),
        },
        { head: "Tokens in", kind: "number", minor: true, cell: (row) => compact(tokensIn(measuresOf(row))) },
        { head: "Tokens out", kind: "number", minor: true, cell: (row) => compact(measuresOf(row).output) },
        {
          head: "Share",
          kind: "number",
          minor: true,
          cell: (row) => (
            <span className="inline">
              {whole > 0 ? percent(share(row)) : NONE} <Meter share={share(row) ?? 0} />
            </span>
          ),
        },
        { head: "Cost", kind: "number", cell: (row) => <Money amount={cost(measuresOf(row))} /> },
      ]}
    />
  );
}

import { callUnaryMethod, useQuery } from "@connectrpc/connect-query";
import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { UsageService } from "../../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { transport } from "../../api/client.ts";
import { useSession } from "../../api/session.ts";
import { download } from "../../lib/download.ts";
import { useFilters } from "../../lib/filters.ts";
import { count, month as monthLabel, NONE, plural } from "../../lib/format.ts";
import { pico, total, usd } from "../../lib/money.ts";
import { monthName } from "../../lib/period.ts";
import { Action } from "../../ui/dialog.tsx";
import { Select } from "../../ui/fields.tsx";
import { Card, Page } from "../../ui/layout.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Table } from "../../ui/table.tsx";
import { toast } from "../../ui/toast.tsx";
import { Badge, Money } from "../../ui/values.tsx";
import { SpendTabs } from "./tabs.tsx";

const MONTHS_OFFERED = 24;

export function Chargeback(): ReactNode {
  const { can } = useSession();
  const today = new Date();
  const months = Array.from({ length: MONTHS_OFFERED }, (_, back) =>
    Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - back),
  );
  const thisMonth = monthName(today.getTime());
  const [{ month = thisMonth }, setFilters] = useFilters();
  const query = useQuery(UsageService.method.getChargeback, { month });
  const { statement, csv = "" } = query.data ?? {};
  const lines = statement?.lines ?? [];
  const unpriced = lines.reduce((sum, line) => sum + line.unpricedAttempts, 0);
  const picker = (
    <Select
      aria-label="Month"
      value={month}
      options={[
        ...new Map([[month, month], ...months.map((atMs) => [monthName(atMs), monthLabel(atMs)] as const)]),
      ].sort(([a], [b]) => b.localeCompare(a))}
      onChange={({ target }) => setFilters({ month: target.value })}
    />
  );
  const actions = statement && (
    <>
      <Badge tone={statement.closedAt ? "good" : "plain"}>{statement.closedAt ? "Final" : "Open"}</Badge>
      {!statement.closedAt && month < thisMonth && can(UsageService.method.closeMonth) && (
        <Action
          trigger={
            <button type="button" className="button">
              Close month
            </button>
          }
          title={`Close ${month}`}
          about="Its statement never changes again. Calls that arrive late become an adjustment in the next open month."
          confirm="Close month"
          run={async () => {
            await callUnaryMethod(transport, UsageService.method.closeMonth, { month });
            toast(`The statement for ${month} is final.`);
          }}
        />
      )}
      <button
        type="button"
        className="button primary"
        onClick={() => download(`chargeback-${month}.csv`, "text/csv", csv)}
      >
        <Download /> Download CSV
      </button>
    </>
  );
  const note = `${usd(total(lines.map(({ costUsd }) => costUsd)))} in all${unpriced ? `, without ${plural(unpriced, "attempt")} of unknown price` : ""}. The download has every digit.`;
  return (
    <Page title="Spend" actions={picker}>
      <SpendTabs />
      <Card title={`Statement for ${month}`} note={statement && note} actions={actions}>
        <Loaded query={query}>
          {() => (
            <Table
              label="Lines"
              rows={lines}
              keyOf={(_, index) => index}
              empty={<Empty title="Nothing was charged in this month" />}
              columns={[
                { head: "Cost centre", cell: ({ costCenter }) => <strong>{costCenter}</strong> },
                { head: "Line", cell: ({ line }) => line },
                { head: "Calls", kind: "number", minor: true, cell: ({ calls }) => count(calls) },
                {
                  head: "Of which estimated",
                  kind: "number",
                  minor: true,
                  cell: ({ estimatedCostUsd }) =>
                    pico(estimatedCostUsd) === 0n ? NONE : <Money amount={estimatedCostUsd} />,
                },
                { head: "Cost", kind: "number", cell: ({ costUsd }) => <Money amount={costUsd} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

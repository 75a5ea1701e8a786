import { callUnaryMethod, useQuery } from "@connectrpc/connect-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import {
  type Circuit,
  type ProviderHealth,
  ProviderService,
} from "../../../../src/gen/sluice/admin/v1/providers_pb.ts";
import type { Measures, Total } from "../../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { LIVE, transport, WHOLE } from "../../api/client.ts";
import { useSession } from "../../api/session.ts";
import { indexBy, measuresOf, useTotals } from "../../api/totals.ts";
import { href, usePeriod, useTeam } from "../../lib/filters.ts";
import { compact, count, duration, percent, plural } from "../../lib/format.ts";
import { bucketsOf, type Period } from "../../lib/period.ts";
import { Chart, colorAt, PALETTE, type Series } from "../../ui/chart.tsx";
import { Action } from "../../ui/dialog.tsx";
import { PeriodPicker } from "../../ui/filters.tsx";
import { Card, Page } from "../../ui/layout.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { toast } from "../../ui/toast.tsx";
import { Badge, Meter, Named } from "../../ui/values.tsx";
import { KillSwitch, useSwitches } from "./kill-switch.tsx";
import { MEASURED, meanDuration, unanswered } from "./measures.ts";
import { Models } from "./models.tsx";

function measureColumns<Row>(of: (row: Row) => Measures): Column<Row>[] {
  return [
    { head: "Attempts", kind: "number", minor: true, cell: (row) => count(of(row).attempts) },
    { head: "Unanswered", kind: "number", cell: (row) => percent(unanswered(of(row))) },
    { head: "Mean time", kind: "number", cell: (row) => duration(meanDuration(of(row))) },
  ];
}

export function Providers(): ReactNode {
  const period = usePeriod("24h");
  const where = { team: useTeam() };
  const health = useQuery(ProviderService.method.listProviderHealth, WHOLE, LIVE);
  const byProvider = useTotals({ period, where, by: ["provider"], only: MEASURED }).data?.totals ?? [];
  const off = useSwitches("provider");
  const circuits = health.data?.providers.flatMap((provider) => provider.circuits) ?? [];
  const about = `State and headroom are live. The other figures are for the period${where.team ? `, and for team ${where.team}` : ""}.`;
  return (
    <Page title="Providers" about={about} actions={<PeriodPicker period={period} />}>
      <div className="card">
        <Loaded query={health}>
          {({ providers }) => (
            <Table
              label="Providers"
              rows={providers}
              keyOf={({ provider }) => provider}
              empty={<Empty title="No provider is configured">Add one under "providers" in the config file.</Empty>}
              columns={[
                {
                  head: "Provider",
                  cell: ({ provider, vendor, region }) => (
                    <Named
                      name={<Link href={href("/calls", { provider, period: period.name })}>{provider}</Link>}
                      detail={[vendor, region].filter(Boolean).join(" · ")}
                    />
                  ),
                },
                { head: "State", cell: (provider) => <State provider={provider} off={off.has(provider.provider)} /> },
                ...measureColumns(({ provider }: ProviderHealth) => indexBy(byProvider, "provider")(provider)),
                {
                  head: "In flight / queued",
                  kind: "number",
                  minor: true,
                  cell: ({ inFlight, queued }) => `${count(inFlight)} / ${count(queued)}`,
                },
                {
                  head: "Headroom",
                  kind: "number",
                  cell: ({ headroom }) => (
                    <span className="inline">
                      {percent(headroom, 0)}{" "}
                      <Meter share={headroom} tone={headroom < 0.1 ? "bad" : headroom < 0.3 ? "warn" : "info"} />
                    </span>
                  ),
                },
                {
                  head: "Kill switch",
                  kind: "actions",
                  cell: ({ provider }) => <KillSwitch kind="provider" name={provider} off={off.get(provider)} />,
                },
              ]}
            />
          )}
        </Loaded>
      </div>
      <Trends
        period={period}
        names={byProvider.flatMap(({ group }) => group.provider || []).slice(0, PALETTE.length)}
      />
      <Targets
        period={period}
        circuits={circuits}
        providers={health.data?.providers.map(({ provider }) => provider) ?? []}
      />
      <Models period={period} />
    </Page>
  );
}

function State({ provider: { disabled, circuits }, off }: { provider: ProviderHealth; off: boolean }): ReactNode {
  const open = circuits.filter((circuit) => circuit.open).length;
  if (disabled || off) return <Badge>Off</Badge>;
  if (open === 0) return circuits.length > 0 ? <Badge tone="good">Healthy</Badge> : <Badge>Idle</Badge>;
  return open === circuits.length ? <Badge tone="bad">Down</Badge> : <Badge tone="warn">Degraded</Badge>;
}

function Trends({ period, names }: { period: Period; names: readonly string[] }): ReactNode {
  const query = useTotals({ period, where: { team: useTeam() }, by: [period.unit, "provider"], only: MEASURED });
  const buckets = bucketsOf(period);
  const series = (totals: readonly Total[], value: (measures: Measures) => number | undefined): Series[] =>
    names.toSorted().map((name, index) => {
      const own = totals.filter(({ group }) => group.provider === name);
      return { name, color: colorAt(index), values: buckets.map(indexBy(own, period.unit)).map(value) };
    });
  if (query.data?.totals.length === 0) return null;
  return (
    <div className="halves">
      <Card title="Latency" note="Mean time of the calls that each provider ended.">
        <Loaded query={query}>
          {({ totals }) => (
            <Chart
              label="Latency"
              kind="lines"
              buckets={buckets}
              series={series(totals, meanDuration)}
              format={duration}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Unanswered attempts" note="Failed or outraced, even if another provider then answered.">
        <Loaded query={query}>
          {({ totals }) => (
            <Chart
              label="Unanswered attempts"
              kind="lines"
              buckets={buckets}
              series={series(totals, unanswered)}
              format={(share) => percent(share)}
              axisFormat={(share) => `${compact(share * 100)}%`}
            />
          )}
        </Loaded>
      </Card>
    </div>
  );
}

function Targets(props: { period: Period; circuits: readonly Circuit[]; providers: readonly string[] }): ReactNode {
  const { can } = useSession();
  const { resetCircuit } = ProviderService.method;
  const off = useSwitches("target");
  const query = useTotals({
    period: props.period,
    where: { team: useTeam() },
    by: ["provider", "providerModel"],
    only: MEASURED,
    limit: 200,
  });
  const configured = query.data?.totals.filter(({ group }) => props.providers.includes(group.provider ?? "")) ?? [];
  const totals = new Map(configured.map((total) => [`${total.group.provider}/${total.group.providerModel}`, total]));
  const circuits = new Map(props.circuits.map((circuit) => [circuit.target, circuit]));
  const names = new Set([...circuits.keys(), ...totals.keys(), ...off.keys()]);
  const state = (target: string): ReactNode => {
    const { open, restMs = 0, openings = 0 } = circuits.get(target) ?? {};
    if (off.has(target)) return <Badge>Off</Badge>;
    if (!open) return <Badge tone="good">Closed</Badge>;
    return (
      <span className="inline">
        <Badge tone="bad">Open</Badge>
        <span className="muted small minor">
          {plural(openings, "opening")}, probe {restMs > 0 ? `in ${duration(restMs)}` : "due"}
        </span>
      </span>
    );
  };
  return (
    <Card title="Circuits" note="An open circuit keeps calls away from a target until a probe succeeds.">
      <Table
        label="Targets"
        rows={[...names].sort()}
        keyOf={(target) => target}
        empty={<Empty title="No target has been called yet" />}
        columns={[
          { head: "Target", cell: (target) => <strong>{target}</strong> },
          { head: "Circuit", cell: state },
          ...measureColumns((target: string) => measuresOf(totals.get(target))),
          {
            head: "Actions",
            kind: "actions",
            cell: (target) => (
              <>
                {circuits.get(target)?.open && can(resetCircuit) && (
                  <Action
                    trigger={
                      <button type="button" className="button">
                        Reset
                      </button>
                    }
                    title={`Close the circuit of ${target}`}
                    about="Calls go to it again at once, on every replica. If it still fails, the circuit opens again."
                    confirm="Close circuit"
                    run={async () => {
                      await callUnaryMethod(transport, resetCircuit, { target });
                      toast(`The circuit of ${target} is closed.`);
                    }}
                  />
                )}
                <KillSwitch kind="target" name={target} off={off.get(target)} />
              </>
            ),
          },
        ]}
      />
    </Card>
  );
}

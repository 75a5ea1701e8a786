import { useQuery } from "@connectrpc/connect-query";
import type { ReactNode } from "react";
import { Link, useParams } from "wouter";
import { KeyService } from "../../../../src/gen/sluice/admin/v1/keys_pb.ts";
import { type Entry, SettingsService } from "../../../../src/gen/sluice/admin/v1/settings_pb.ts";
import { WHOLE } from "../../api/client.ts";
import { usePages } from "../../api/pages.ts";
import { useSession } from "../../api/session.ts";
import { indexBy, useTotals } from "../../api/totals.ts";
import { href } from "../../lib/filters.ts";
import { count } from "../../lib/format.ts";
import { thisMonth } from "../../lib/period.ts";
import { textIn } from "../../lib/settings.ts";
import { Card, Page } from "../../ui/layout.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { PagedTable } from "../../ui/table.tsx";
import { Badge, Money } from "../../ui/values.tsx";
import { KillSwitch, useSwitches } from "../providers/kill-switch.tsx";
import { BudgetTable, useBudgets } from "../spend/budgets.tsx";
import { BudgetForm, NewApp } from "./entry-forms.tsx";
import { Keys } from "./keys.tsx";

export function TeamPage(): ReactNode {
  const { name = "" } = useParams();
  const query = useQuery(SettingsService.method.listEntries, { kind: "team", name });
  const [team] = query.data?.entries ?? [];
  const off = useSwitches("team").get(name);
  const actions = team && (
    <>
      {off && <Badge tone="bad">Switched off</Badge>}
      <Link className="button" href={href("/spend", { team: name })}>
        Spend
      </Link>
      <KillSwitch kind="team" name={name} off={off} />
    </>
  );
  return (
    <Page title={name} parent={["Teams", "/teams"]} actions={actions}>
      <Loaded query={query}>
        {() => (team ? <Team team={team} /> : <Empty title="There is no team of this name" />)}
      </Loaded>
    </Page>
  );
}

function Team({ team: entry }: { team: Entry }): ReactNode {
  const team = entry.name;
  const { can, canFor } = useSession();
  const apps = usePages(SettingsService.method.listEntries, { kind: "app", team, ...WHOLE }, (page) => page.entries);
  const totals = useTotals({ period: thisMonth(), by: ["app"], where: { team }, only: ["calls", "cost"] });
  const budgets = useBudgets(team);
  const off = useSwitches("app");
  const mayChange = canFor(SettingsService.method.putEntry, team);
  const appOf = ({ name }: Entry): string => name.slice(team.length + 1);
  const used = indexBy(totals.data?.totals ?? [], "app");
  return (
    <>
      <Card title="Apps" actions={mayChange && <NewApp team={team} />}>
        <PagedTable
          label="The team's apps"
          pages={apps}
          keyOf={({ name }) => name}
          empty={
            <Empty title="This team has no app yet">
              An app is what calls the gateway. Add one, and then issue it a key.
            </Empty>
          }
          columns={[
            {
              head: "App",
              cell: (app) => (
                <span className="inline">
                  <Link href={href("/spend", { team, app: appOf(app), period: "month" })}>{appOf(app)}</Link>
                  {off.has(app.name) && <Badge>Off</Badge>}
                </span>
              ),
            },
            { head: "Models", minor: true, cell: ({ settings }) => textIn(settings?.models) || "All" },
            { head: "Data class", minor: true, cell: ({ settings }) => textIn(settings?.dataClass) || "internal" },
            totals.data !== undefined && {
              head: "Calls this month",
              kind: "number",
              minor: true,
              cell: (app) => count(used(appOf(app)).calls),
            },
            totals.data !== undefined && {
              head: "Cost this month",
              kind: "number",
              minor: true,
              cell: (app) => <Money amount={used(appOf(app)).costUsd} />,
            },
            {
              head: "Actions",
              kind: "actions",
              cell: (app) => (
                <>
                  {mayChange && <BudgetForm entry={app} />}
                  <KillSwitch kind="app" name={app.name} off={off.get(app.name)} />
                </>
              ),
            },
          ]}
        />
      </Card>
      {can(KeyService.method.listKeys) && <Keys team={team} apps={apps.data?.map(appOf) ?? []} />}
      <Card title="Budgets" actions={mayChange && <BudgetForm entry={entry} />}>
        <BudgetTable budgets={budgets} team={team} />
      </Card>
    </>
  );
}

import { callUnaryMethod, useQuery } from "@connectrpc/connect-query";
import { FileText, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import {
  type Prompt,
  type PromptLabel,
  PromptService,
  type PromptVersion,
  type PromptVersionStats,
} from "../../../../src/gen/sluice/admin/v1/prompts_pb.ts";
import { transport } from "../../api/client.ts";
import { usePages } from "../../api/pages.ts";
import { useSession } from "../../api/session.ts";
import { href, useFilters, usePeriod, useTeam } from "../../lib/filters.ts";
import { count, duration, NONE, percent, ratio, sentence } from "../../lib/format.ts";
import { pico } from "../../lib/money.ts";
import { boundsOf } from "../../lib/period.ts";
import { Action } from "../../ui/dialog.tsx";
import { Input, TextArea } from "../../ui/fields.tsx";
import { PeriodPicker, TeamPicker } from "../../ui/filters.tsx";
import { Card, Facts, Page } from "../../ui/layout.tsx";
import { Empty } from "../../ui/states.tsx";
import { type Column, PagedTable } from "../../ui/table.tsx";
import { toast } from "../../ui/toast.tsx";
import { Badge, Money, Named, When } from "../../ui/values.tsx";

const { listPrompts, listPromptVersions, getPromptStats, addPromptVersion, setPromptLabel } = PromptService.method;

const idOf = ({ team, name }: Prompt): string => `${team}/${name}`;

export function Prompts(): ReactNode {
  const [filters] = useFilters();
  const period = usePeriod("30d");
  const prompts = usePages(listPrompts, { team: useTeam() }, (page) => page.prompts);
  const chosen = prompts.data?.find((each) => idOf(each) === filters.prompt) ?? prompts.data?.[0];
  return (
    <Page
      title="Prompts"
      about="Templates that apps call by name. A version never changes."
      actions={
        <>
          <TeamPicker />
          <PeriodPicker period={period} />
        </>
      }
    >
      <div className={chosen && "listed"}>
        <div className="card">
          <PagedTable
            label="Prompt list"
            pages={prompts}
            keyOf={idOf}
            isCurrent={(prompt) => prompt === chosen}
            empty={
              <Empty title="There is no prompt yet" icon={FileText}>
                Add one with the CLI or the admin API. Apps then name it in x-gateway.prompt, and each version's calls,
                cost and latency appear here.
              </Empty>
            }
            columns={[
              {
                head: "Prompt",
                cell: (prompt) => (
                  <Named
                    name={
                      <Link href={href("/prompts", { ...filters, prompt: idOf(prompt), version: undefined })}>
                        {prompt.name}
                      </Link>
                    }
                    detail={prompt.team}
                  />
                ),
              },
              { head: "Versions", kind: "number", cell: ({ latestVersion }) => latestVersion },
            ]}
          />
        </div>
        {chosen && <Versions prompt={chosen} />}
      </div>
    </Page>
  );
}

function Versions({ prompt }: { prompt: Prompt }): ReactNode {
  const { team, name, labels } = prompt;
  const [filters] = useFilters();
  const versions = usePages(listPromptVersions, { team, name }, (page) => page.versions);
  const stats = useQuery(getPromptStats, { team, name, ...boundsOf(usePeriod("30d")) }).data?.versions;
  const chosen = versions.data?.find(({ version }) => String(version) === filters.version) ?? versions.data?.[0];
  const figure = (head: string, show: (stats: PromptVersionStats) => ReactNode): Column<PromptVersion> => ({
    head,
    kind: "number",
    minor: head !== "Calls",
    cell({ version }) {
      const own = stats?.find((each) => each.version === version);
      return own?.calls ? show(own) : NONE;
    },
  });
  return (
    <div className="stack">
      <Card title={`Versions of ${name}`}>
        <PagedTable
          label="Prompt versions"
          pages={versions}
          keyOf={({ version }) => version}
          isCurrent={(version) => version === chosen}
          columns={[
            {
              head: "Version",
              cell: ({ version, note }) => (
                <Named
                  name={
                    <Link href={href("/prompts", { ...filters, prompt: idOf(prompt), version: String(version) })}>
                      Version {version}
                    </Link>
                  }
                  detail={note}
                />
              ),
            },
            {
              head: "Labels",
              cell: ({ version }) => (
                <span className="row">
                  {labels.map((label) => (
                    <Label key={label.name} label={label} version={version} />
                  ))}
                </span>
              ),
            },
            figure("Calls", ({ calls }) => count(calls)),
            figure("Errors", ({ errors, calls }) => percent(ratio(Number(errors), Number(calls)))),
            figure("Mean time", ({ meanDurationMs }) => duration(meanDurationMs)),
            figure("Cost of a call", ({ costUsd, calls, unpricedAttempts }) => (
              <Money amount={unpricedAttempts ? undefined : pico(costUsd) / calls} decimals={5} />
            )),
          ]}
        />
      </Card>
      {chosen && <Template prompt={prompt} version={chosen} />}
    </div>
  );
}

function Label({ label: { name, shares }, version }: { label: PromptLabel; version: number }): ReactNode {
  const share = shares.find((each) => each.version === version);
  const part =
    share &&
    shares.length > 1 &&
    percent(
      ratio(
        share.weight,
        shares.reduce((sum, { weight }) => sum + weight, 0),
      ),
      0,
    );
  return share && <Badge tone={name === "production" ? "good" : "info"}>{part ? `${name} ${part}` : name}</Badge>;
}

function Template({ prompt: { team, name }, version: chosen }: { prompt: Prompt; version: PromptVersion }): ReactNode {
  const { version, template, variables, createdBy, createdAt } = chosen;
  const { system = "", messages = [], defaults = {} } = template ?? {};
  const texts = [...(system ? [{ role: "system", content: system }] : []), ...messages];
  const actions = useSession().canFor(setPromptLabel, team) && (
    <>
      <Action
        trigger={
          <button type="button" className="button">
            <Plus /> New version from this
          </button>
        }
        title={`New version of ${name}`}
        about="It gets no traffic until a label points at it."
        confirm="Add version"
        run={async (field) => {
          const edited = {
            system: field("system"),
            defaults,
            messages: messages.map(({ role }, index) => ({ role, content: field(String(index)) })),
          };
          const added = await callUnaryMethod(transport, addPromptVersion, {
            team,
            name,
            template: edited,
            note: field("note"),
          });
          toast(`Version ${added.version?.version} was added.`);
        }}
      >
        <TextArea label="System" name="system" defaultValue={system} />
        {messages.map(({ role, content }, index) => (
          <TextArea key={index} label={sentence(role)} name={String(index)} defaultValue={content} required />
        ))}
        <Input label="Note" name="note" hint="What changed." />
      </Action>
      <Action
        trigger={
          <button type="button" className="button primary">
            Point a label here
          </button>
        }
        title={`Point a label at version ${version}`}
        about="All calls that use the label get this version from now on."
        confirm="Move label"
        run={async (field) => {
          await callUnaryMethod(transport, setPromptLabel, {
            team,
            name,
            label: field("label"),
            shares: [{ version }],
          });
          toast(`${field("label")} now points at version ${version}.`);
        }}
      >
        <Input label="Label" name="label" defaultValue="production" required />
      </Action>
    </>
  );
  return (
    <Card title={`Version ${version}`} actions={actions}>
      <Facts
        facts={{
          "Made by": (
            <>
              {createdBy}, <When at={createdAt} />
            </>
          ),
          Variables: variables.join(", "),
        }}
      />
      <ol className="template">
        {texts.map(({ role, content }, index) => (
          <li key={index}>
            <span className="muted">{sentence(role)}</span>
            <code>{content}</code>
          </li>
        ))}
      </ol>
    </Card>
  );
}

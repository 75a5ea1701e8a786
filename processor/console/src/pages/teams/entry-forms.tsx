/** Forms that create or change a team or an app. */
import type { JsonObject } from "@bufbuild/protobuf";
import { callUnaryMethod } from "@connectrpc/connect-query";
import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type Entry, SettingsService } from "../../../../src/gen/sluice/admin/v1/settings_pb.ts";
import { transport } from "../../api/client.ts";
import { given, listIn, objectsIn, textIn } from "../../lib/settings.ts";
import { Action, type Fields } from "../../ui/dialog.tsx";
import { asOptions, Choice, Input, Reason } from "../../ui/fields.tsx";
import { report } from "../../ui/toast.tsx";

const { putEntry, listEntries } = SettingsService.method;
const SELECTORS = ["model", "each", "key", "environment", "tenant", "user"];

/** Putting an entry that exists would change it. */
async function create(kind: string, name: string, settings: JsonObject): Promise<void> {
  const { entries } = await callUnaryMethod(transport, listEntries, { kind, name });
  if (entries.length > 0) throw new Error(`The ${kind} ${name} exists already.`);
  report(await callUnaryMethod(transport, putEntry, { kind, name, settings }), `The ${kind} ${name} was created.`);
}

export function NewTeam(): ReactNode {
  return (
    <Action
      trigger={
        <button type="button" className="button primary">
          <Plus /> New team
        </button>
      }
      title="New team"
      confirm="Create team"
      run={(field) => create("team", field("name"), given({ costCenter: field("costCenter") }))}
    >
      <Input label="Name" name="name" required />
      <Input label="Cost centre" name="costCenter" hint="For chargeback. Default: the team's name." />
    </Action>
  );
}

export function NewApp({ team }: { team: string }): ReactNode {
  return (
    <Action
      trigger={
        <button type="button" className="button">
          <Plus /> New app
        </button>
      }
      title={`New app in ${team}`}
      confirm="Create app"
      run={(field) => {
        const dataClass = field("dataClass") === "internal" ? undefined : field("dataClass");
        return create("app", `${team}/${field("name")}`, given({ models: listIn(field("models")), dataClass }));
      }}
    >
      <Input label="Name" name="name" required />
      <Input label="Models" name="models" hint="Names or patterns, with commas. Default: all." />
      <Choice
        label="Data class"
        name="dataClass"
        defaultValue="internal"
        options={asOptions(["public", "internal", "confidential", "restricted"])}
      />
    </Action>
  );
}

/** It changes the first budget that covers the whole entry, and keeps any others. */
export function BudgetForm({ entry: { kind, name, settings, fileSettings } }: { entry: Entry }): ReactNode {
  const budgets = objectsIn(settings?.budget);
  const whole = budgets.find((budget) => SELECTORS.every((selector) => !(selector in budget)));
  const label = kind === "team" ? "Set team budget" : "Set budget";
  if (fileSettings.includes("budget")) {
    return kind === "team" && <span className="muted small">The config file sets the team's budget.</span>;
  }
  async function save(field: Fields): Promise<void> {
    const atLimit = field("atLimit") === "downgrade" ? { downgrade: field("downgrade") } : field("atLimit");
    const usd = String(Number(field("usd"))) === field("usd") ? Number(field("usd")) : field("usd");
    const changed: JsonObject[] = field("usd") ? [{ ...whole, usd, per: field("per"), atLimit }] : [];
    const all = whole ? budgets.flatMap((budget) => (budget === whole ? changed : [budget])) : [...budgets, ...changed];
    const request = {
      kind,
      name,
      settings: { budget: all.length > 1 ? all : (all[0] ?? null) },
      reason: field("reason"),
    };
    report(await callUnaryMethod(transport, putEntry, request), `The budget of ${name} was saved.`);
  }
  return (
    <Action
      trigger={
        <button type="button" className="button" aria-label={`${label} of ${name}`}>
          {label}
        </button>
      }
      title={`Budget of ${name}`}
      confirm="Save budget"
      run={save}
    >
      <div className="fields">
        <Input
          label="US dollars"
          name="usd"
          inputMode="decimal"
          required={!whole}
          defaultValue={textIn(whole?.usd)}
          hint={whole && "Empty removes the budget."}
        />
        <Choice
          label="Per"
          name="per"
          defaultValue={textIn(whole?.per) || "month"}
          options={asOptions(["day", "week", "month"])}
        />
      </div>
      <AtLimit budget={whole} />
      <Reason />
    </Action>
  );
}

function AtLimit({ budget }: { budget: JsonObject | undefined }): ReactNode {
  const model = textIn(objectsIn(budget?.atLimit)[0]?.downgrade);
  const [choice, setChoice] = useState(model ? "downgrade" : textIn(budget?.atLimit) || "block");
  return (
    <div className="fields">
      <Choice
        label="At the limit"
        name="atLimit"
        value={choice}
        onChange={({ target }) => setChoice(target.value)}
        options={[
          ["block", "Refuse calls"],
          ["overrun", "Go on, with an alert"],
          ["downgrade", "Use a cheaper model"],
        ]}
      />
      {choice === "downgrade" && <Input label="Cheaper model" name="downgrade" required defaultValue={model} />}
    </div>
  );
}

/** Decides what deserves a person's attention, and where they can deal with it. */
import type { Approval, Replica } from "../../../../src/gen/sluice/admin/v1/config_pb.ts";
import type { Key } from "../../../../src/gen/sluice/admin/v1/keys_pb.ts";
import type { ProviderHealth } from "../../../../src/gen/sluice/admin/v1/providers_pb.ts";
import type { Switch } from "../../../../src/gen/sluice/admin/v1/settings_pb.ts";
import type { Budget, RaisedAlert, Total } from "../../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { href } from "../../lib/filters.ts";
import { count, fromNow, msOf, percent, plural, words } from "../../lib/format.ts";
import { usd } from "../../lib/money.ts";
import { teamPath } from "../../lib/paths.ts";
import { DAY_MS } from "../../lib/period.ts";
import type { Tone } from "../../ui/values.tsx";
import { budgetId, budgetName, standingOf } from "../spend/budget.ts";

export interface Concern {
  readonly tone: Tone;
  readonly kind: string;
  readonly text: string;
  readonly path: string;
}

interface Facts {
  readonly providers: readonly ProviderHealth[];
  readonly switches: readonly Switch[];
  readonly approvals: readonly Approval[];
  readonly replicas: readonly Replica[];
  readonly keys: readonly Key[];
  readonly budgets: readonly Budget[];
  readonly alerts: readonly RaisedAlert[];
  /** Each app's calls in this hour and the last. */
  readonly lately: readonly Total[];
}

const FAILING = { share: 0.05, atLeast: 5 };
const LOW_HEADROOM = 0.1;
const URGENCY: readonly Tone[] = ["bad", "warn", "info", "plain"];

export function concernsIn(facts: Facts): Concern[] {
  return [
    ...facts.providers.flatMap(ofProvider),
    ...facts.lately.flatMap(ofApp),
    ...facts.alerts.flatMap(ofAlert),
    ...facts.budgets.flatMap(ofBudget),
    ...facts.replicas
      .filter(({ refusal }) => refusal)
      .map(({ name, refusal }) => concern("warn", "Config refused", `${name}: ${refusal}`, "/config")),
    ...facts.approvals.map(({ proposedBy, summary }) =>
      concern("info", "Approval", `${proposedBy} asks to ${summary}.`, "/approvals"),
    ),
    ...facts.keys
      .filter(({ replacedBy }) => !replacedBy)
      .map(({ team, app, expiresAt }) =>
        concern(
          "warn",
          "Key expiring",
          `A key of ${team}/${app} expires ${fromNow(msOf(expiresAt) ?? 0)}.`,
          teamPath(team),
        ),
      ),
    ...facts.switches.map(({ kind, name, setBy, reason }) => {
      const path = kind === "team" || kind === "app" ? teamPath(name.split("/")[0] ?? "") : "/providers";
      return concern(
        "plain",
        "Switched off",
        `${words(kind)} ${name}, by ${setBy}${reason ? `: ${reason}` : "."}`,
        path,
      );
    }),
  ].sort((a, b) => URGENCY.indexOf(a.tone) - URGENCY.indexOf(b.tone));
}

function concern(tone: Tone, kind: string, text: string, path: string): Concern {
  return { tone, kind, text, path };
}

function ofProvider({ provider, circuits, headroom }: ProviderHealth): Concern[] {
  const open = circuits.filter((circuit) => circuit.open).map(({ target }) => target);
  const low = `${provider} has ${percent(headroom, 0)} of its quota left.`;
  return [
    ...(open.length > 0
      ? [concern("bad", "Circuit open", `Calls are kept away from ${open.join(", ")}.`, "/providers")]
      : []),
    ...(headroom < LOW_HEADROOM ? [concern("warn", "Quota low", low, "/providers")] : []),
  ];
}

function ofApp({ group: { team, app }, measures }: Total): Concern[] {
  const { calls = 0, errors = 0 } = measures ?? {};
  if (errors < FAILING.atLeast || errors / calls < FAILING.share) return [];
  const text = `${team}/${app}: ${count(errors)} of ${plural(calls, "call")} failed in this hour and the last.`;
  return [concern("bad", "Calls failing", text, href("/calls", { team, app, period: "2h", failed: "1" }))];
}

function ofBudget(budget: Budget): Concern[] {
  const { tone, label } = standingOf(budget);
  if (tone === "good") return [];
  const { spentUsd, limitUsd, forecastUsd, per } = budget;
  const text = `${budgetName(budget)} has spent ${usd(spentUsd)} of ${usd(limitUsd)} ${per === "day" ? "today" : `this ${per}`}, and is heading for ${usd(forecastUsd)}.`;
  return [concern(tone, label, text, href("/spend/budgets", { team: budget.team, budget: budgetId(budget) }))];
}

/** Budgets, circuits and keys are shown as they stand now, and not by their past alerts. */
function ofAlert({ kind, message, details: { team, app }, raisedAt }: RaisedAlert): Concern[] {
  const atMs = msOf(raisedAt) ?? 0;
  if (/^(budget|circuit|key)-/.test(kind) || Date.now() - atMs > DAY_MS) return [];
  const path = href(kind === "spend-spike" ? "/spend" : "/calls", { team, app, period: "7d" });
  const rounded = message.replace(/\$(\d+\.\d{3,})/g, (_, amount: string) => usd(amount));
  return [concern("warn", words(kind), rounded, path)];
}

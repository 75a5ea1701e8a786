import { median } from "./statistics.ts";
import type { Figures } from "./works.ts";

/** One gateway on one route. The first of a work's contestants is plain Envoy. */
export interface Contestant {
  name: string;
  rounds: Figures[];
  faults: string[];
}

export interface Summary extends Contestant {
  medians: Figures;
  multiple?: { median: number; least: number; most: number };
}

/** A multiple is taken within each round, where both sides had the same machine, and then the median of those. */
export function summarize(contestants: Contestant[], cost: string | undefined): Summary[] {
  const yardstick = contestants[0]?.rounds ?? [];
  return contestants.map((contestant) => {
    const valuesOf = (name: string, rounds = contestant.rounds) => rounds.map((round) => round[name] ?? Number.NaN);
    const names = Object.keys(contestant.rounds[0] ?? {});
    const medians = Object.fromEntries(names.map((name) => [name, median(valuesOf(name))]));
    if (!cost) return { ...contestant, medians };
    const ratios = valuesOf(cost).map((value, round) => value / (valuesOf(cost, yardstick)[round] ?? Number.NaN));
    return {
      ...contestant,
      medians,
      multiple: { median: median(ratios), least: Math.min(...ratios), most: Math.max(...ratios) },
    };
  });
}

function rounded(value: number): string {
  return Math.abs(value) >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3)));
}

/** A Markdown table. The figures of a gateway that answered wrongly are left out, since they would mislead. */
export function table(summaries: Summary[]): string {
  const first = summaries[0];
  const header = ["", ...(first?.multiple ? ["× plain Envoy (range)"] : []), ...Object.keys(first?.medians ?? {})];
  const body = summaries.map(({ name, multiple, medians, faults }) => {
    if (faults.length > 0) return header.map((_, column) => (column === 0 ? name : "failed"));
    const times = multiple
      ? [`${rounded(multiple.median)} (${rounded(multiple.least)}–${rounded(multiple.most)})`]
      : [];
    return [name, ...times, ...Object.values(medians).map(rounded)];
  });
  const widths = header.map((_, column) => Math.max(...[header, ...body].map((row) => row[column]?.length ?? 0)));
  const lines = [header, widths.map((width) => "-".repeat(width)), ...body].map(
    (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`,
  );
  return [...lines, ...summaries.flatMap(({ name, faults }) => faults.map((fault) => `${name}: ${fault}`))].join("\n");
}

import type { Command } from "commander";
import { systemClock } from "../base/clock.ts";
import { monthBefore, type StatementLine } from "../ledger/chargeback.ts";
import { monthOf, parsePeriod } from "../ledger/periods.ts";
import { type Column, isTable, type OutputOptions, printReport, withOutput } from "./output.ts";
import { printFromSource, type SourceOptions, withSource } from "./report-source.ts";

interface ChargebackOptions extends SourceOptions, OutputOptions {
  readonly close?: boolean;
}

export function registerChargeback(program: Command): void {
  withOutput(withSource(program.command("chargeback")))
    .description("show a month's statement by cost centre")
    .argument("[month]", "such as 2026-03 (default: last month)")
    .option("--close", "make the statement final: later changes become adjustments in the next one")
    .action((named: string | undefined, options: ChargebackOptions) =>
      printFromSource(options, async (source) => {
        const month = named ?? monthBefore(monthOf(systemClock.now()));
        const { lines, closedAtMs } = await source.statement(month, options.close === true);
        const state = closedAtMs === undefined ? "open" : `closed at ${new Date(closedAtMs).toISOString()}`;
        if (isTable(options)) console.log(`Chargeback for ${month} (${state})\n`);
        const columns = columnsOf(month, closedAtMs !== undefined);
        await printReport(options, { columns, pages: [lines], total: totalOf(lines), whenEmpty: "No calls." });
        return parsePeriod(month) ?? {};
      }),
    );
}

function columnsOf(month: string, closed: boolean): Column<StatementLine>[] {
  return [
    { name: "month", cell: () => month },
    { name: "closed", cell: () => closed },
    { name: "costCenter", heading: "COST CENTRE", cell: (line) => line.costCenter },
    { name: "line", heading: "LINE", cell: (line) => line.line },
    { name: "calls", heading: "CALLS", cell: (line) => line.calls },
    { name: "costUsd", heading: "COST", cell: (line) => line.cost },
    { name: "estimatedCostUsd", heading: "OF WHICH ESTIMATED", cell: (line) => line.estimatedCost },
    { name: "unpricedAttempts", heading: "UNPRICED ATTEMPTS", cell: (line) => line.unpricedAttempts },
  ];
}

function totalOf(lines: readonly StatementLine[]): StatementLine {
  const total = { costCenter: "total", line: "", calls: 0, cost: 0n, estimatedCost: 0n, unpricedAttempts: 0 };
  for (const line of lines) {
    total.calls += line.calls;
    total.cost += line.cost;
    total.estimatedCost += line.estimatedCost;
    total.unpricedAttempts += line.unpricedAttempts;
  }
  return total;
}

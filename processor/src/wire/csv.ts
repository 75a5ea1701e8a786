import { formatUsd, type PicoUsd } from "../base/money.ts";

/** A bigint is an amount of money, and null is a value that is not known. */
export type Cell = string | number | boolean | PicoUsd | { readonly ratio: number } | null;

export function formatCsvRow(cells: readonly Cell[]): string {
  return `${cells.map(csvField).join()}\r\n`;
}

function csvField(cell: Cell): string {
  if (cell === null) return "";
  if (typeof cell === "bigint") return formatUsd(cell);
  if (typeof cell === "object") return String(cell.ratio);
  if (typeof cell !== "string") return String(cell);
  // Callers choose user names and tags, and a spreadsheet would run one that starts like a formula. Where the list
  // separator is a semicolon, it splits there whatever our quotes say, so what follows one is a start too.
  const text = cell.replace(/(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

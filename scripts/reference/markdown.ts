export function page(title: string, body: string): string {
  return `# ${title}\n\n<!-- Written by \`npm run generate:reference\`. -->\n\n${body.trim()}\n`;
}

export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(headings), `|${"---|".repeat(headings.length)}`, ...rows.map(line)].join("\n");
}

export function code(text: string): string {
  return text && `\`${text}\``;
}

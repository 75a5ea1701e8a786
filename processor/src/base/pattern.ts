/** Whether `text` fits `pattern`, in which `*` stands for any run of characters. It never backtracks. */
export function matchesPattern(pattern: string, text: string): boolean {
  if (!pattern.includes("*")) return pattern === text;
  const [prefix = "", ...middle] = pattern.split("*");
  const suffix = middle.pop() ?? "";
  if (!text.startsWith(prefix)) return false;
  let at = prefix.length;
  for (const part of middle) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.length - at >= suffix.length && text.endsWith(suffix);
}

/** A list of field names, written as one text so that it fits on a few lines. */
export function words(text: string): string[] {
  return text.trim().split(/\s+/);
}

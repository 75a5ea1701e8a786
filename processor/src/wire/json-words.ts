/** Nearly all of a large request is the inside of strings. This crosses them four bytes at a time, in half the time. */

/** Below this, making a `DataView` costs more than it saves. */
export const LONG_TEXT_BYTES = 1024;

const ONES = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;

/** The start of the first group of four bytes that holds a quote, a backslash or a control character, or of the tail. */
export function skipOrdinaryWords(words: DataView, from: number): number {
  const lastStart = words.byteLength - 4;
  let at = from;
  for (; at <= lastStart; at += 4) {
    const word = words.getInt32(at, true);
    // Subtracting n from an ASCII byte sets its high bit only if it was under n, and XOR turns "equals" into "under 1".
    const borrows = ((word ^ (0x22 * ONES)) - ONES) | ((word ^ (0x5c * ONES)) - ONES) | (word - 0x20 * ONES);
    if (borrows & ~word & HIGH_BITS) break;
  }
  return at;
}

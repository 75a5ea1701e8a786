/**
 * Checks JSON text and notes where each value lies, without building any. `JSON.parse` cannot serve: it rounds big
 * integers, reorders integer-like keys, hides duplicate keys and decodes megabytes that nobody reads.
 */
import { LONG_TEXT_BYTES, skipOrdinaryWords } from "./json-words.ts";

export interface JsonLimits {
  readonly maxDepth: number;
  /** Keys count as values. This bounds the tape, which takes 24 bytes for each. */
  readonly maxValues: number;
  readonly uniqueKeys: boolean;
}

/** Text that is not JSON, or a value that is not what its reader needs. `path` is empty for the former. */
export class JsonError extends Error {
  override readonly name: string = "JsonError";
  readonly path: string;

  constructor(message: string, path = "") {
    super(message);
    this.path = path;
  }
}

/**
 * Three numbers for each key and value, in document order: its first byte, the byte after its last, and a link. A
 * container's link is the entry after its last descendant; a string's says whether it holds an escape.
 */
export type Tape = readonly number[];
export const ENTRY = 3;
export const ESCAPED = -1;
const PLAIN = 0;

export const QUOTE = 0x22;
export const OPEN_ARRAY = 0x5b;
export const OPEN_OBJECT = 0x7b;
const CLOSE_ARRAY = 0x5d;
const CLOSE_OBJECT = 0x7d;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const MINUS = 0x2d;
const PLUS = 0x2b;
const DOT = 0x2e;
const ZERO = 0x30;

const byteSet = (has: (character: string) => boolean): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(has(String.fromCharCode(byte))));
const ORDINARY = byteSet((character) => character >= " " && character !== '"' && character !== "\\");
const SHORT_ESCAPE = byteSet((character) => '"\\/bfnrt'.includes(character));
const SPACE = byteSet((character) => " \t\r\n".includes(character));
const DIGIT = byteSet((character) => /\d/.test(character));

/** Up to here, comparing each key with each is quicker than decoding them into a set. */
const FEW_KEYS = 12;

export function scanJson(bytes: Buffer, limits: JsonLimits): Tape {
  return new Scanner(bytes, limits).document();
}

export function entryAfter(tape: Tape, entry: number): number {
  return Math.max(tape[entry + 2] ?? 0, entry + ENTRY);
}

export function decodeString(bytes: Buffer, tape: Tape, entry: number): string {
  const start = tape[entry] ?? 0;
  const end = tape[entry + 1] ?? 0;
  if (tape[entry + 2] === ESCAPED) return JSON.parse(bytes.toString("utf8", start, end)) as string;
  return bytes.toString("utf8", start + 1, end - 1);
}

class Scanner {
  readonly #bytes: Buffer;
  readonly #limits: JsonLimits;
  readonly #tape: number[] = [];
  readonly #words: DataView | undefined;
  #at: number;

  constructor(bytes: Buffer, limits: JsonLimits) {
    this.#bytes = bytes;
    this.#limits = limits;
    this.#words =
      bytes.length < LONG_TEXT_BYTES ? undefined : new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const hasByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
    this.#at = hasByteOrderMark ? 3 : 0;
  }

  document(): Tape {
    this.#value(0);
    this.#peek();
    if (this.#at < this.#bytes.length) throw this.#expected("the end of the text");
    return this.#tape;
  }

  /** The next byte that is not white space; 0 at the end. */
  #peek(): number {
    let byte = this.#bytes[this.#at] ?? 0;
    while (SPACE[byte]) byte = this.#bytes[++this.#at] ?? 0;
    return byte;
  }

  #value(depth: number): void {
    const { maxValues } = this.#limits;
    if (this.#tape.length >= maxValues * ENTRY) throw new JsonError(`it holds more than ${maxValues} values`);
    const byte = this.#peek();
    if (byte === QUOTE) this.#string();
    else if (byte === OPEN_OBJECT) this.#container(depth + 1, CLOSE_OBJECT);
    else if (byte === OPEN_ARRAY) this.#container(depth + 1, CLOSE_ARRAY);
    else if (byte === MINUS || DIGIT[byte]) this.#number();
    else this.#word(byte === 0x74 ? "true" : byte === 0x66 ? "false" : "null");
  }

  #container(depth: number, closer: number): void {
    const { maxDepth, uniqueKeys } = this.#limits;
    if (depth > maxDepth) throw new JsonError(`it is nested more than ${maxDepth} levels deep`);
    const tape = this.#tape;
    const entry = tape.length;
    tape.push(this.#at++, 0, 0);
    let count = 0;
    while (this.#peek() !== closer) {
      if (count++ > 0) this.#take(COMMA, closer === CLOSE_OBJECT ? '"," or "}"' : '"," or "]"');
      if (closer === CLOSE_OBJECT) this.#key();
      this.#value(depth);
    }
    tape[entry + 1] = ++this.#at;
    tape[entry + 2] = tape.length;
    if (uniqueKeys && closer === CLOSE_OBJECT && count > 1) this.#refuseDuplicateKeys(entry, count);
  }

  #key(): void {
    if (this.#peek() !== QUOTE) throw this.#expected("a key in double quotes");
    this.#string();
    this.#take(COLON, '":"');
  }

  #take(byte: number, name: string): void {
    if (this.#peek() !== byte) throw this.#expected(name);
    this.#at++;
  }

  #string(): void {
    const bytes = this.#bytes;
    const start = this.#at;
    let at = start + 1;
    let link = PLAIN;
    for (;;) {
      if (this.#words) at = skipOrdinaryWords(this.#words, at);
      while (ORDINARY[bytes[at] ?? 0]) at++;
      if (bytes[at] === QUOTE) break;
      const length = bytes[at] === BACKSLASH ? this.#escapeLength(at) : 0;
      if (length === 0) {
        this.#at = at;
        throw this.#expected("a closing quote or a valid escape");
      }
      at += length;
      link = ESCAPED;
    }
    this.#at = at + 1;
    this.#tape.push(start, at + 1, link);
  }

  #escapeLength(at: number): number {
    if (SHORT_ESCAPE[this.#bytes[at + 1] ?? 0]) return 2;
    return /^u[0-9a-fA-F]{4}$/.test(this.#bytes.toString("latin1", at + 1, at + 6)) ? 6 : 0;
  }

  #number(): void {
    const bytes = this.#bytes;
    const start = this.#at;
    if (bytes[this.#at] === MINUS) this.#at++;
    if (bytes[this.#at] === ZERO) this.#at++;
    else this.#digits();
    if (bytes[this.#at] === DOT) {
      this.#at++;
      this.#digits();
    }
    if (bytes[this.#at] === 0x65 || bytes[this.#at] === 0x45) {
      this.#at++;
      if (bytes[this.#at] === PLUS || bytes[this.#at] === MINUS) this.#at++;
      this.#digits();
    }
    this.#tape.push(start, this.#at, PLAIN);
  }

  #digits(): void {
    const start = this.#at;
    while (DIGIT[this.#bytes[this.#at] ?? 0]) this.#at++;
    if (this.#at === start) throw this.#expected("a digit");
  }

  #word(word: string): void {
    const start = this.#at;
    for (let index = 0; index < word.length; index++) {
      if (this.#bytes[start + index] !== word.charCodeAt(index)) throw this.#expected("a value");
    }
    this.#at += word.length;
    this.#tape.push(start, this.#at, PLAIN);
  }

  #refuseDuplicateKeys(object: number, count: number): void {
    if (count <= FEW_KEYS && !this.#keysMayRepeat(object)) return;
    const tape = this.#tape;
    const seen = new Set<string>();
    for (let key = object + ENTRY; key < tape.length; key = entryAfter(tape, key + ENTRY)) {
      const name = decodeString(this.#bytes, tape, key);
      if (seen.has(name))
        throw new JsonError(`the key ${JSON.stringify(name.slice(0, 80))} repeats at byte ${tape[key]}`);
      seen.add(name);
    }
  }

  /** False if the keys' lengths and first letters already tell them apart. */
  #keysMayRepeat(object: number): boolean {
    const tape = this.#tape;
    const outlines: number[] = [];
    for (let key = object + ENTRY; key < tape.length; key = entryAfter(tape, key + ENTRY)) {
      const start = tape[key] ?? 0;
      const outline = ((tape[key + 1] ?? 0) - start) * 256 + (this.#bytes[start + 1] ?? 0);
      if (tape[key + 2] === ESCAPED || outlines.includes(outline)) return true;
      outlines.push(outline);
    }
    return false;
  }

  #expected(what: string): JsonError {
    const where = this.#at < this.#bytes.length ? `at byte ${this.#at}` : "where the text ends";
    return new JsonError(`expected ${what} ${where}`);
  }
}

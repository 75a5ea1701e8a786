/** What a call asks of the provider. It is written into the prompt, which every gateway has to pass on. */
export interface Order {
  /** Makes the answer unique, so that no cache helps and crossed streams show. */
  serial: number;
  tokens: number;
  frameGapMs: number;
  /** The request as the client sent it. The provider refuses one that lost a tool, or a tenth of its bytes. */
  bytes: number;
  tools: number;
}

export function writeOrder({ serial, tokens, frameGapMs, bytes, tools }: Order): string {
  return `order:${[serial, tokens, frameGapMs, bytes, tools].join("/")};`;
}

export function readOrder(body: Buffer): Order {
  const at = body.lastIndexOf("order:");
  const match = /^order:(\d+)\/(\d+)\/(\d+)\/(\d+)\/(\d+);/.exec(body.toString("latin1", at, at + 100));
  if (!match) throw new Error("the prompt holds no order");
  const [serial = 0, tokens = 0, frameGapMs = 0, bytes = 0, tools = 0] = match.slice(1).map(Number);
  return { serial, tokens, frameGapMs, bytes, tools };
}

/** About one word in twelve needs an escape or more than one byte, as in real prompts. */
const VOCABULARY = [
  "a river runs past the old mill and its gate holds back water until rain has gone so we open it by day".split(" "),
  "then shut it at night when all is still or if no one can see how high that level may rise over each".split(" "),
  "stone in this long channel below our town bridge".split(" "),
  ["Größe", "déjà", "水門", '"sluice"', "end.\n"],
].flat();

function word(position: number): string {
  return VOCABULARY[(Math.imul(position, 0x9e3779b1) >>> 8) % VOCABULARY.length] ?? "";
}

export function tokenOf(serial: number, index: number): string {
  return index === 0 ? `No.${serial}` : ` ${word(serial + index)}`;
}

export function answerOf(serial: number, tokens: number): string {
  let answer = "";
  for (let index = 0; index < tokens; index++) answer += tokenOf(serial, index);
  return answer;
}

/** The same text for the same arguments. */
export function filler(bytes: number, variant = 0): string {
  const words: string[] = [];
  for (let left = bytes; left > 0; ) {
    const next = word(variant * 7919 + words.length);
    words.push(next);
    left -= Buffer.byteLength(next) + 1;
  }
  return words.join(" ");
}

import type { Json } from "../../wire/json.ts";
import { textAt } from "../shared/reading.ts";

/** A leaf is JSON source. A list is a map whose keys are numbers. */
type Tree = Map<string | number, Tree | string>;

const STEP = /\.([^.[]+)|\[(\d+)]|\[['"](.*?)['"]]/g;
const MAX_DEPTH = 64;

/** Builds a call's arguments from the pieces in which Vertex streams them: a path and a value each. */
export class PartialArguments {
  readonly #root: Tree = new Map();

  add(piece: Json): void {
    const steps = [...textAt(piece, "jsonPath").matchAll(STEP)].map(
      ([, name, index, quoted]) => name ?? quoted ?? Number(index),
    );
    const last = steps.pop();
    if (last === undefined || steps.length > MAX_DEPTH) throw piece.mustBe("a piece with a usable path");
    let tree = this.#root;
    for (const step of steps) {
      const known = tree.get(step);
      const next: Tree = known instanceof Map ? known : new Map();
      tree.set(step, next);
      tree = next;
    }
    const text = piece.get("stringValue")?.source();
    const earlier = tree.get(last);
    if (text && typeof earlier === "string" && earlier.endsWith('"'))
      tree.set(last, earlier.slice(0, -1) + text.slice(1));
    else tree.set(last, text ?? (piece.get("numberValue") ?? piece.get("boolValue"))?.source() ?? "null");
  }

  source(): string {
    return write(this.#root);
  }
}

function write(tree: Tree | string): string {
  if (typeof tree === "string") return tree;
  if (typeof tree.keys().next().value === "number") return `[${[...tree.values()].map(write).join(",")}]`;
  return `{${[...tree].map(([key, value]) => `${JSON.stringify(key)}:${write(value)}`).join(",")}}`;
}

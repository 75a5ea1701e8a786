/** Writes an imported config for people to read. */
import { isDeepStrictEqual } from "node:util";
import { Document, isCollection, isMap, isScalar, parseDocument, visit } from "yaml";
import type { Draft } from "./draft.ts";
import { isMapping, type Note } from "./section.ts";

const LINE_WIDTH = 120;
const MAX_INLINE_LENGTH = 100;
/** A stand-in key such as `ollama` is also a name. */
const NAMING = ["vendor", "provider", "model"];
const HEADING = " Imported from LiteLLM. `sluice check` finds mistakes in this file.";

export function renderConfig(draft: Draft): string {
  const document = new Document(plain(draft));
  document.commentBefore = HEADING;
  visit(document, {
    Collection(_, node, ancestors) {
      const values: unknown[] = Object.values(node.toJSON() as object);
      const flat = values.every((value) => typeof value !== "object");
      node.flow = flat && ancestors.length > 1 && JSON.stringify(node).length <= MAX_INLINE_LENGTH;
    },
  });
  for (const { key, value } of isMap(document.contents) ? document.contents.items : []) {
    if (isScalar(key) && isCollection(value) && !value.flow) key.spaceBefore = true;
  }
  return document.toString({ lineWidth: LINE_WIDTH });
}

/** Adds what the file lacks. What it already says may be somebody's edit, so that stays, and a difference is noted. */
export function addToConfig(text: string, existing: unknown, draft: Draft, notes: Note[]): string {
  const document = parseDocument(text, { merge: true });
  const fresh = parseDocument(renderConfig(draft));
  let added = false;
  const add = (path: readonly string[], before: unknown, wanted: unknown): void => {
    if (before === undefined && (path.length === 1 || isMap(document.getIn(path.slice(0, -1))))) {
      document.setIn(path, fresh.getIn(path, true));
      added = true;
    } else if (isMapping(before) && isMapping(wanted) && holdsEntries(path)) {
      for (const [key, value] of Object.entries(wanted)) {
        add([...path, key], Object.hasOwn(before, key) ? before[key] : undefined, value);
      }
    } else if (!isDeepStrictEqual(before, wanted) && !["listen", "admin"].includes(path[0] ?? "")) {
      const advice = "Your Sluice config differs from LiteLLM here, and is kept. Edit it, or replace it with --force.";
      notes.push({ setting: path.join("."), advice });
    }
  };
  add([], existing, plain(draft));
  return added ? document.toString({ lineWidth: LINE_WIDTH }) : text;
}

function holdsEntries([section = "", ...rest]: readonly string[]): boolean {
  if (section === "teams") return rest.length < 3 && rest[1] !== "budget" && rest[1] !== "limits";
  return rest.length === 0 && ["", "providers", "models", "org"].includes(section);
}

/** Without undefined members and shared objects, which would become anchors. */
export function plain(value: object, hidden: ReadonlySet<string> = new Set()): Record<string, unknown> {
  const mask = (key: string, item: unknown): unknown =>
    typeof item === "string" && hidden.has(item) && !NAMING.includes(key) ? "(hidden)" : item;
  return JSON.parse(JSON.stringify(value, mask)) as Record<string, unknown>;
}

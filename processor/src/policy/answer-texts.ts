/** The texts in an answer's events, and what must change along with them. */
import { isJsonObject } from "../canonical/answer.ts";
import type { Citation, StreamEvent } from "../canonical/events.ts";
import { UNSIGNED } from "../canonical/signature.ts";
import { withPlainLetters } from "../dialects/texts.ts";
import type { Passage } from "../dialects/texts-passage.ts";

export type TextEvent = Extract<StreamEvent, { text: string }>;

/** Adds an event to a list in which each text, and each call's arguments, is one event. */
export function gather(events: StreamEvent[], event: StreamEvent): void {
  if (event.type === "working") return;
  if ("text" in event || event.type === "tool-arguments") {
    const index =
      "text" in event
        ? events.findLastIndex(({ type }) => type !== "usage" && type !== "citation")
        : events.findLastIndex((each) => "block" in each && each.block === event.block);
    const last = events[index];
    if (last?.type === event.type && last.block === event.block) {
      events[index] = withText(event, textOf(last) + textOf(event));
      return;
    }
  }
  if (event.type === "usage" && events.at(-1)?.type === "usage") events.pop();
  events.push(event);
}

/** Chat's sound, its `function_call`, whose arguments come in fragments within other JSON, and Responses' pictures. */
const UNREADABLE_NATIVE = /^\{"(?:audio|function_call)":|"type":\s?"image_generation_call"/;

export function isUnreadable(event: StreamEvent): boolean {
  return event.type === "media" || (event.type === "native" && UNREADABLE_NATIVE.test(event.native.text));
}

export function textOf(event: StreamEvent): string {
  if ("text" in event) return event.text;
  if (event.type === "tool-arguments") return event.jsonFragment;
  if (event.type === "native") return event.native.text;
  if (event.type !== "citation") return "";
  const { url, title, quote } = event.citation;
  return JSON.stringify([url, title, quote]);
}

export function withText(event: StreamEvent, text: string): StreamEvent {
  if ("text" in event) return { ...event, text };
  if (event.type === "tool-arguments") return { ...event, jsonFragment: text };
  if (event.type === "native") return { ...event, native: { ...event.native, text } };
  if (event.type !== "citation") return event;
  const [url, title, quote] = (JSON.parse(text) as (string | null)[]).map((field) => field ?? undefined);
  // The provider's own wording of it holds the old text.
  const citation: Citation = { ...event.citation, url, title, quote, native: undefined };
  return { ...event, citation };
}

/** For an event that holds the whole of its text. */
export function passageOf(event: StreamEvent): Passage {
  const text = textOf(event);
  const isJson = !("text" in event) && (event.type === "citation" || isJsonObject(text));
  const source = event.type === "reasoning" ? "reasoning" : "assistant";
  return { source, path: event.type, text: isJson ? withPlainLetters(text) : text, isJson };
}

/** Remembers which texts were edited, since signatures and citations refer to them as they were. */
export class Changes {
  readonly #reasoning = new Set<number>();
  #anyText = false;

  note(event: StreamEvent): void {
    if (event.type === "reasoning") this.#reasoning.add(event.block);
    this.#anyText ||= event.type === "text";
  }

  applyTo(event: StreamEvent): StreamEvent {
    if (event.type === "signature" && this.#reasoning.has(event.block)) return { ...event, signature: UNSIGNED };
    if (event.type !== "citation" || !event.citation.span || !this.#anyText) return event;
    return { ...event, citation: { ...event.citation, span: undefined, native: undefined } };
  }
}

/** Lets `edit` change the texts of gathered events. It returns the same list if nothing changed. */
export async function editWhole(
  events: readonly StreamEvent[],
  edit: (passages: readonly Passage[]) => Promise<void>,
): Promise<readonly StreamEvent[]> {
  const entries = events.map((event) => ({ event, passage: passageOf(event) }));
  const before = entries.map(({ passage }) => passage.text);
  await edit(entries.map(({ passage }) => passage).filter(({ text }) => text !== ""));
  const changed = new Set(entries.filter(({ passage }, index) => passage.text !== before[index]));
  if (changed.size === 0) return events;
  const changes = new Changes();
  for (const { event } of changed) changes.note(event);
  return entries.map((it) => changes.applyTo(changed.has(it) ? withText(it.event, it.passage.text) : it.event));
}

import { parseJson } from "./shape.ts";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** Parses a call's arguments such that `JSON.stringify` gives every digit back. */
export function exactArguments(text: string): unknown {
  if (parseJson(text) === undefined) return {};
  return JSON.parse(text, (_key, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context ? JSON.rawJSON(context.source) : value,
  );
}

export function dataEvent(payload: object): string {
  return `data: ${JSON.stringify(payload)}\n\n`;
}

export function namedEvent(payload: { readonly type: string }): string {
  return `event: ${payload.type}\n${dataEvent(payload)}`;
}

export const EVENT_STREAM = { contentType: "text/event-stream; charset=utf-8", garbage: 'data: {"garbled\n\n' };

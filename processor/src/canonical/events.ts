import type { DialectName } from "./dialect-name.ts";
import type { Failure } from "./failure.ts";
import type { Signature } from "./signature.ts";
import type { Usage } from "./usage.ts";

/** `other` is a reason that only the provider's own dialect can state. For any other client it is a failure. */
export type StopReason =
  "end" | "stop-sequence" | "length" | "tool-calls" | "content-filter" | "refusal" | "pause" | "other";

/** Something in a provider's own words, which only a client of that dialect is shown. */
export interface Native {
  readonly dialect: DialectName;
  readonly text: string;
}

export interface Citation {
  readonly url?: string;
  readonly title?: string;
  /** What the source says. */
  readonly quote?: string;
  /** The part of the block's text that it supports. Absent: all of it. */
  readonly span?: readonly [start: number, end: number];
  /** A place in one of the request's documents. */
  readonly place?: {
    readonly document: number;
    readonly unit: "char" | "page" | "chunk";
    readonly start: number;
    readonly end: number;
  };
  readonly native?: Native;
}

export interface ToolStart {
  readonly callId: string;
  readonly name: string;
  readonly namespace?: string;
  /** The tool takes free text, which travels as the arguments `{"input": text}`. */
  readonly freeform?: boolean;
  readonly signature?: Signature;
}

export interface Stop {
  readonly reason: StopReason;
  readonly stopSequence?: string;
  readonly native?: Native;
}

/**
 * Everything an answer can say, streamed or not. `block` tells the parts of an answer apart; writers number them
 * afresh. An answer ends with exactly one `finish` or `failure`. All but a failure are plain JSON.
 */
export type StreamEvent =
  | { readonly type: "start"; readonly id?: string; readonly model?: string }
  /** The model is thinking or running a tool, and may have nothing to show for minutes. */
  | { readonly type: "working" }
  | { readonly type: "text"; readonly block: number; readonly text: string }
  | { readonly type: "citation"; readonly block: number; readonly citation: Citation }
  | { readonly type: "refusal"; readonly block: number; readonly text: string }
  | { readonly type: "reasoning"; readonly block: number; readonly text: string }
  /** Ends a reasoning block, which may have had no text. */
  | { readonly type: "signature"; readonly block: number; readonly signature: Signature }
  | ({ readonly type: "tool-start"; readonly block: number } & ToolStart)
  | { readonly type: "tool-arguments"; readonly block: number; readonly jsonFragment: string }
  | { readonly type: "media"; readonly block: number; readonly mediaType: string; readonly base64: string }
  /** A whole block as JSON, such as a tool that the provider ran itself. */
  | { readonly type: "native"; readonly block: number; readonly native: Native }
  /** The whole count so far, which replaces any earlier one. `final` once the provider has counted the output. */
  | { readonly type: "usage"; readonly usage: Usage; readonly final: boolean }
  | ({ readonly type: "finish" } & Stop)
  | { readonly type: "failure"; readonly failure: Failure };

/** Whether a client that has seen this event can no longer be given another target's answer. */
export function isOutput(event: StreamEvent): boolean {
  switch (event.type) {
    case "start":
    case "working":
    case "usage":
    case "failure":
      return false;
    case "text":
    case "refusal":
    case "reasoning":
      return event.text !== "";
    default:
      return true;
  }
}

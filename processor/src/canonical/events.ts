import type { Failure } from "./failure.ts";
import type { Usage } from "./usage.ts";

export type StopReason = "end" | "stop-sequence" | "length" | "tool-calls" | "content-filter" | "refusal" | "pause";

/**
 * Everything an answer can say, streamed or not. `block` tells the parts of an answer apart; writers number them
 * afresh. An answer ends with exactly one `finish` or `failure`.
 */
export type StreamEvent =
  | { readonly type: "start"; readonly id?: string; readonly model?: string }
  | { readonly type: "text"; readonly block: number; readonly text: string }
  | { readonly type: "reasoning"; readonly block: number; readonly text: string }
  | { readonly type: "tool-start"; readonly block: number; readonly callId: string; readonly name: string }
  | { readonly type: "tool-arguments"; readonly block: number; readonly jsonFragment: string }
  /** The whole count so far, which replaces any earlier one. `final` once the provider has counted the output. */
  | { readonly type: "usage"; readonly usage: Usage; readonly final: boolean }
  | { readonly type: "finish"; readonly reason: StopReason }
  | { readonly type: "failure"; readonly failure: Failure };

/** Whether a client that has seen this event can no longer be given another target's answer. */
export function isOutput(event: StreamEvent): boolean {
  return event.type !== "start" && event.type !== "usage" && event.type !== "failure";
}

import type { DataClass, Scopes } from "../canonical/caller.ts";
import type { HookSettings } from "../config/sections/policy.ts";
import type { Passage } from "../dialects/texts-passage.ts";
import type { Detector, Finding } from "./detectors/detector.ts";
import type { Pace } from "./pace.ts";

export type Phase = "input" | "output";

/** The call that policy is asked about. */
export interface Subject {
  readonly id: string;
  readonly scopes: Scopes;
  readonly model: string;
  /** Posts a body to `/v1/moderations` as the app, under this data class, and resolves with the reply's. */
  moderate(body: object, dataClass: DataClass, signal: AbortSignal): Promise<Buffer>;
}

export interface Inquiry {
  readonly subject: Subject;
  readonly phase: Phase;
  readonly dataClass: DataClass;
  readonly pace: Pace;
}

/** The findings in each passage. What it rejects with is logged, so it never quotes a text. */
export type Check = (passages: readonly Passage[], inquiry: Inquiry) => Promise<(readonly Finding[])[]>;

export interface Hook {
  readonly name: string;
  readonly settings: HookSettings;
  readonly check: Check;
  /** Present if the check needs nothing but the text, and so can follow a stream. */
  readonly detector?: Detector;
}

export function runsOn({ settings: { when } }: Hook, phase: Phase): boolean {
  return when === phase || when === "both";
}

export function enforces({ settings }: Hook): boolean {
  return settings.action !== "log";
}

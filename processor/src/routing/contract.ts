import type { Failure } from "../canonical/failure.ts";
import type { RoutingSettings } from "../config/sections/routing.ts";
import type { App, Model, Target } from "../config/snapshot.ts";
import type { Operation, RequestFacts } from "../dialects/contract.ts";

/** All that routing knows of a call. It is plain data, so a recorded or imagined call routes as a live one does. */
export interface RouteRequest {
  readonly app: App;
  /** As the caller names it. */
  readonly model: string;
  readonly operation: Operation;
  readonly stream: boolean;
  readonly facts: Pick<RequestFacts, "inputTokens" | "features"> &
    Partial<Pick<RequestFacts, "maxOutputTokens" | "session" | "opening" | "issuers">>;
  readonly tenant?: string;
  readonly tags?: readonly string[];
  /** The caller's `x-gateway` session, which counts before the one in `facts`. */
  readonly session?: string;
  /** Leaves one provider, or one `provider/model`: the account that holds stored state, say. */
  readonly only?: string;
}

export interface Choice {
  readonly model: Model;
  readonly tier?: string;
  /** The position of the rule that chose. */
  readonly rule?: number;
}

/** Why a target cannot be used just now. */
export interface Rest {
  readonly cause: "circuit" | "retry-after" | "quota" | "credential";
  readonly remainingMs: number;
}

/** What is known of the targets at one moment. */
export interface Conditions {
  readonly nowMs: number;
  /** This call's draw, from 0 up to 1. */
  readonly chance: number;
  rest(target: Target, inputTokens: number): Rest | undefined;
  /** The share of its traffic that a target takes: under 1 while it ramps up. */
  readiness(target: Target): number;
  /** The damped time to first output; undefined until it has been timed. */
  latencyMs(target: Target, stream: boolean): number | undefined;
  /** The share of its tokens for this minute that is used. */
  quotaUsed(target: Target): number;
}

export type Filter =
  | "pin"
  | "reserved"
  | "data-class"
  | "region"
  | "retention"
  | "external-tools"
  | "vector-space"
  | "capability"
  | "context-length"
  | "disabled"
  | "resting";

export interface Dropped {
  readonly target: Target;
  readonly filter: Filter;
  /** Completes a sentence that starts with the target's id. */
  readonly reason: string;
  readonly rest?: Rest;
}

export interface Plan extends Choice {
  readonly app: App;
  /** Without the opening, which is a view of the request's body and would keep it in memory. */
  readonly request: Pick<RouteRequest, "model" | "operation" | "stream"> & { readonly inputTokens: number };
  /** The same for every turn of a conversation. Worked out only where there is a choice to make by it. */
  readonly conversation: number;
  readonly settings: RoutingSettings;
  /** Best first. No attempt goes anywhere else. */
  readonly targets: readonly Target[];
  readonly dropped: readonly Dropped[];
  /** The answer to the call when no target is left. */
  readonly refusal?: Failure;
  /** The lower of the model's and the app's caps. */
  readonly maxOutputTokens?: number;
}

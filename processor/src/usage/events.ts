/** The messages of `proto/sluice/usage/v1`, as plain data. */
import type { PicoUsd } from "../base/money.ts";
import { UsageBatchSchema, UsageEventSchema } from "../gen/sluice/usage/v1/usage_pb.ts";
import { type Codec, codecFor } from "./codec.ts";
import type { CallRecord } from "./record.ts";

export interface UsageBatch {
  readonly runId: string;
  readonly entries: readonly Entry[];
  readonly ended?: boolean;
}

export interface Entry {
  readonly sequence: number;
  readonly callId?: string;
  readonly open?: Uint8Array;
  readonly close?: Uint8Array;
  readonly heartbeat?: Heartbeat;
  readonly alert?: Alert;
}

export interface Alert {
  /** Names the occasion, such as a budget, a period and a level. Each id is announced once. */
  readonly id: string;
  /** For programs to match on, such as `budget-warning`. */
  readonly kind: string;
  /** One or two sentences for people. */
  readonly message: string;
  readonly details?: readonly { readonly name: string; readonly value: string }[];
}

export interface Heartbeat {
  readonly atMs: number;
  readonly unrecordedCalls: number;
  readonly unrecordedCost: PicoUsd;
  readonly last?: boolean;
}

/** A living worker writes an entry at least this often. */
export const HEARTBEAT_MS = 10_000;

export const usageEvent: Codec<CallRecord> = codecFor<CallRecord>(UsageEventSchema, ["attempts"]);
export const usageBatch: Codec<UsageBatch> = codecFor<UsageBatch>(UsageBatchSchema, ["entries"]);

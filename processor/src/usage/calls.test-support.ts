import { newId } from "../base/ids.ts";
import { NO_USAGE } from "../canonical/usage.ts";
import type { AttemptRecord, CallRecord } from "./record.ts";

export function anAttempt(fields: Partial<AttemptRecord> = {}): AttemptRecord {
  return {
    provider: "oa",
    model: "gpt-5",
    role: "first",
    outcome: "ok",
    status: 200,
    providerRequestId: "req_0123456789abcdef0123456789abcdef",
    usage: { ...NO_USAGE, input: 2000, output: 300 },
    cost: 5_500_000_000n,
    priceVersion: "config",
    sentAfterMs: 0.4,
    durationMs: 812.5,
    ...fields,
  };
}

/** A call that was answered at the first attempt, for $0.0055. */
export function aCall(fields: Partial<CallRecord> & { at?: string } = {}): CallRecord {
  const { at = "2026-03-15T12:00:00Z", ...rest } = fields;
  const startedAtMs = rest.startedAtMs ?? Date.parse(at);
  return {
    id: newId(startedAtMs),
    startedAtMs,
    scopes: { team: "support", app: "copilot", key: "3f9a1c0b77de" },
    operation: "generate",
    dialect: "chat",
    model: "chat-default",
    dataClass: "internal",
    attempts: [anAttempt()],
    servedBy: "oa/gpt-5",
    status: 200,
    timings: { totalMs: 813.2, providerMs: 812.5 },
    ...rest,
  };
}

/** The same call while it is with the provider, estimated at $0.0025. */
export function opening(call: CallRecord): CallRecord {
  const { servedBy: _servedBy, timings: _timings, ...rest } = call;
  const usage = { ...NO_USAGE, input: 2000 };
  const attempt = { provider: "oa", model: "gpt-5", role: "first", outcome: "pending", estimated: true } as const;
  return { ...rest, status: 0, attempts: [{ ...attempt, usage, cost: 2_500_000_000n }] };
}

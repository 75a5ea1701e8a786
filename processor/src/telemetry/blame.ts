import type { Failure } from "../canonical/failure.ts";

export const RESULT_CLASSES = ["ok", "cancelled", "caller", "limit", "provider", "gateway"] as const;
export type ResultClass = (typeof RESULT_CLASSES)[number];

/** Whose doing a call's ending is. `attempts` tells a provider's refusal from the gateway's own of the same kind. */
export function resultClassOf(failure: Failure | undefined, attempts: readonly { outcome: string }[]): ResultClass {
  if (!failure) return "ok";
  const { kind, code, status } = failure;
  const providers = failure.resting || attempts.some(({ outcome }) => outcome === kind);
  switch (kind) {
    case "cancelled":
      return "cancelled";
    case "deadline":
      return "caller";
    case "budget-spent":
      return "limit";
    case "rate-limited":
      if (code === "budget_unavailable") return "gateway";
      return providers ? "provider" : "limit";
    case "overloaded":
      return providers ? "provider" : "gateway";
    case "internal":
      return "gateway";
    case "credential-rejected":
    case "no-credit":
    case "access-denied":
      return "provider";
    default:
      return status >= 500 ? "provider" : "caller";
  }
}

/** These count against availability. */
export function isOurFault(result: ResultClass): boolean {
  return result === "provider" || result === "gateway";
}

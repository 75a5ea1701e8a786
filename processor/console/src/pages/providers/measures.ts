import type { Measures } from "../../../../src/gen/sluice/admin/v1/usage_pb.ts";
import { ratio } from "../../lib/format.ts";

export const MEASURED = ["calls", "errors", "attempts", "durationMs", "cost"];

/** A call that another provider rescued is not among this one's calls, but it is among its attempts. */
export function unanswered({ attempts, calls, errors }: Measures): number | undefined {
  return ratio(Math.max(attempts - (calls - errors), 0), attempts);
}

export function meanDuration({ durationMs, calls }: Measures): number | undefined {
  return ratio(durationMs, calls);
}

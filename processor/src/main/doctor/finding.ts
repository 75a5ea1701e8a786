import { messageOf } from "../../base/errors.ts";

export interface Finding {
  readonly subject: string;
  readonly verdict: "ok" | "warn" | "fail";
  /** What was seen and, unless all is well, what to do. */
  readonly detail: string;
}

export type Outcome = Omit<Finding, "subject">;

export const ok = (detail: string): Outcome => ({ verdict: "ok", detail });
export const warn = (detail: string): Outcome => ({ verdict: "warn", detail });
export const fail = (detail: string): Outcome => ({ verdict: "fail", detail });

/** A check that throws has failed, and the others go on. */
export async function examine(subject: string, check: () => Outcome | Promise<Outcome>): Promise<Finding> {
  try {
    return { subject, ...(await check()) };
  } catch (error) {
    return { subject, ...fail(messageOf(error)) };
  }
}

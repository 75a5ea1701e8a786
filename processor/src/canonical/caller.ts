export const DATA_CLASSES = ["public", "internal", "confidential", "restricted"] as const;
export type DataClass = (typeof DATA_CLASSES)[number];

export const PRIORITIES = ["interactive", "batch"] as const;
export type Priority = (typeof PRIORITIES)[number];

/** The team of the calls that egress only observes. No real team can have this name, and no budget counts it. */
export const OBSERVED_TEAM = "(observed)";

/** Whom a call is attributed to. Each field is also a scope for limits. */
export interface Scopes {
  readonly team: string;
  readonly app: string;
  /** The key's id, never the key. Absent when a token or a certificate identified the caller. */
  readonly key?: string;
  readonly environment?: string;
  readonly tenant?: string;
  readonly user?: string;
}

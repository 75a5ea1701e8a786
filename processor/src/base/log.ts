import type { Logger } from "pino";

/** Give it allowed fields, never a whole request or message. */
export type Log = Logger;

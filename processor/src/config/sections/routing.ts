import { z } from "zod";
import { DATA_CLASSES } from "../../canonical/caller.ts";
import { positiveDuration } from "../values.ts";

export const routingFields = {};

export const providerRoutingFields = {
  dataClasses: z.array(z.enum(DATA_CLASSES)).default(["public", "internal"]).describe("The data that may go here."),
};

export const targetRoutingFields = {};

export const modelRoutingFields = {
  carry: z.enum(["relay", "inline"]).default("relay").describe("Inline has backpressure, and only one attempt."),
  timeouts: z
    .strictObject({
      firstToken: positiveDuration.optional(),
      idle: positiveDuration.optional(),
      total: positiveDuration.prefault("30m"),
    })
    .prefault({}),
};

export const appRoutingFields = {
  models: z
    .array(z.string())
    .optional()
    .describe("The models that this app may call, by name or pattern. Default: all."),
  dataClass: z.enum(DATA_CLASSES).default("internal"),
};

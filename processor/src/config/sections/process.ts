import { z } from "zod";
import { count, duration } from "../values.ts";

export const processFields = {
  dataDir: z.string().default(".sluice").describe("Holds the journal and embedded stores. Relative to this file."),
  envoyDir: z
    .string()
    .min(1)
    .optional()
    .describe("A folder shared with Envoy's own container, which runs envoy.sh from it. Default: Sluice runs Envoy."),
  workers: count
    .max(64)
    .optional()
    .describe("Processor workers. More than one needs `redis`. Default: with `redis`, half the cores, up to 8."),
  shutdown: z
    .strictObject({
      delay: duration.prefault(0).describe("How long new calls are still taken after /readyz starts to fail."),
      grace: duration.prefault("10m").describe("How long open calls then get to finish, before they are cut."),
    })
    .prefault({})
    .describe("What SIGTERM does."),
};

import { z } from "zod";

export const telemetryFields = {
  log: z
    .strictObject({
      level: z.enum(["debug", "info", "warn", "error"]).default("info").describe("At debug, each call is logged too."),
      format: z
        .enum(["auto", "json", "text"])
        .default("auto")
        .describe("Auto is text on a terminal, and JSON lines elsewhere."),
    })
    .prefault({}),
};

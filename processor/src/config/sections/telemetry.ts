import { z } from "zod";
import { LOG_FORMATS, LOG_LEVELS } from "../../telemetry/log.ts";

export const telemetryFields = {
  log: z
    .strictObject({
      level: z.enum(LOG_LEVELS).default("info").describe("At debug, each call is logged too."),
      format: z.enum(LOG_FORMATS).default("auto").describe("Auto is text on a terminal, and JSON lines elsewhere."),
    })
    .prefault({}),
};

import { z } from "zod";
import { DIALECT_NAMES } from "../../canonical/dialect-name.ts";
import { secretReference } from "../values.ts";

export const providerAccountFields = {
  vendor: z.string().describe("The kind of service."),
  apiKey: secretReference.optional(),
  baseUrl: z.url().optional().describe("Means what it means in the vendor's SDK."),
  region: z.string().optional().describe("Where this provider processes data."),
};

export const targetAccountFields = {
  dialect: z
    .enum(DIALECT_NAMES)
    .optional()
    .describe("Default: the client's if the vendor has it, else the vendor's own."),
};

export const appTranslationFields = {
  unsupported: z
    .enum(["reject", "drop"])
    .default("reject")
    .describe("What to do with a field that the target cannot honour."),
};

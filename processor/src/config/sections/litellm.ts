import { z } from "zod";

const header = z.string().min(1).toLowerCase().optional();

export const liteLlmFields = {
  litellm: z
    .strictObject({
      keyHeader: header.describe("A further header that holds the key."),
      userHeader: header.describe("A further header that names the user."),
    })
    .optional()
    .describe("Serves apps that were written for LiteLLM: its paths, headers and body fields. `{}` turns it on."),
};

import { z } from "zod";

export const pricingFields = {};

export const targetPricingFields = {
  baseModel: z.string().optional().describe("The public model behind an opaque deployment name."),
};

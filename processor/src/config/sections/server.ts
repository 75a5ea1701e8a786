import { z } from "zod";
import { address, size } from "../values.ts";

export const serverFields = {
  listen: address.prefault("127.0.0.1:4000").describe("Where clients connect."),
  server: z
    .strictObject({
      maxRequestSize: size.prefault("32MB").describe("The largest request body, before and after decompression."),
      maxAnswerSize: size.prefault("128MB").describe("The largest answer that is relayed."),
    })
    .prefault({}),
};

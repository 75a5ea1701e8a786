import type { DialectName } from "../canonical/dialect-name.ts";
import { chat } from "./chat/index.ts";
import type { Codec } from "./codec.ts";
import { messages } from "./messages/index.ts";

export const CODECS: Readonly<Record<DialectName, Codec>> = {
  chat,
  messages,
  responses: chat,
  gemini: chat,
  converse: chat,
};

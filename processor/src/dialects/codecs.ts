import type { DialectName } from "../canonical/dialect-name.ts";
import { chat } from "./chat/index.ts";
import type { Codec } from "./codec.ts";
import { converse } from "./converse/index.ts";
import { gemini } from "./gemini/index.ts";
import { messages } from "./messages/index.ts";
import { responses } from "./responses/index.ts";

export const CODECS: Readonly<Record<DialectName, Codec>> = { chat, responses, messages, gemini, converse };

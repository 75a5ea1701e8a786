import { textAt } from "../shared/reading.ts";
import { sourceOfRole, sourceTable, type TextLayout } from "../texts-layout.ts";

const BINARY = ["bytes", "s3Location", "invokeModel"];
const DATA = ["json", "schema", "requestMetadata"];

export const converseTexts: TextLayout = {
  conversation: "messages",
  sources: sourceTable({
    system: "system",
    toolConfig: "system",
    promptVariables: "user",
    toolResult: "tool",
    reasoningContent: "reasoning",
  }),
  opaque: ["redactedContent"],
  classify(object) {
    if (BINARY.some((key) => object.get(key))) return "unreadable";
    return textAt(object, "signature") ? "signed" : sourceOfRole(object);
  },
  // A token count wraps the whole request in an `input` too.
  isData: (key, object) => DATA.includes(key) || (key === "input" && object.get("toolUseId") !== undefined),
};

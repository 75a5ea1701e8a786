import { textAt } from "../shared/reading.ts";
import { sourceOfRole, sourceTable, type TextLayout } from "../texts-layout.ts";
import { MEDIA_PARTS } from "./survey.ts";

const DATA = ["arguments", "parameters", "schema", "metadata"];

export const chatTexts: TextLayout = {
  conversation: "messages",
  sources: sourceTable({
    tools: "system",
    functions: "system",
    reasoning: "reasoning",
    reasoning_content: "reasoning",
    reasoning_details: "reasoning",
    // A rerank's documents come from a search, not from the user.
    documents: "tool",
  }),
  classify(object) {
    const type = textAt(object, "type");
    if (MEDIA_PARTS.has(type) || textAt(object, "image_url") || textAt(object, "file_id")) return "unreadable";
    if (type === "reasoning.encrypted") return "opaque";
    return textAt(object, "signature") ? "signed" : sourceOfRole(object);
  },
  isData: (key) => DATA.includes(key),
};

import { textAt } from "../shared/reading.ts";
import { sourceOfRole, sourceTable, type TextLayout } from "../texts-layout.ts";

const DATA = ["input", "input_schema", "schema"];
const READABLE_DOCUMENTS = ["text", "content"];

export const messagesTexts: TextLayout = {
  conversation: "messages",
  sources: sourceTable({ system: "system", tools: "system" }),
  // A remote tool's credentials are meant for the provider, which calls it.
  opaque: ["authorization_token"],
  classify(object) {
    const type = textAt(object, "type");
    if (type === "image" || type === "container_upload") return "unreadable";
    if (type === "document" && !READABLE_DOCUMENTS.includes(textAt(object.get("source"), "type"))) return "unreadable";
    if (type === "redacted_thinking") return "opaque";
    if (type === "thinking") return textAt(object, "signature") ? "signed" : "reasoning";
    return type.endsWith("_result") ? "tool" : sourceOfRole(object);
  },
  isData: (key) => DATA.includes(key),
};

import { textAt } from "../shared/reading.ts";
import { sourceOfRole, sourceTable, type TextLayout } from "../texts-layout.ts";
import { MEDIA_PARTS } from "./survey.ts";

const DATA = ["arguments", "parameters", "schema", "metadata"];
const PICTURES = ["computer_screenshot", "image_generation_call"];

export const responsesTexts: TextLayout = {
  conversation: "input",
  sources: sourceTable({ instructions: "system", tools: "system", variables: "user", output: "tool", results: "tool" }),
  // A remote tool's credentials are meant for the provider, which calls it.
  opaque: ["conversation", "authorization", "Authorization"],
  classify(object) {
    const type = textAt(object, "type");
    if (MEDIA_PARTS.has(type) || PICTURES.includes(type)) return "unreadable";
    if (type === "reasoning") return "reasoning";
    if (type.endsWith("_call")) return "assistant";
    return sourceOfRole(object);
  },
  // A stored prompt's variables have names of the caller's choosing, such as `name` or `customer_id`.
  isData: (key, object) => DATA.includes(key) || (object.path === "prompt.variables" && textAt(object, key) !== ""),
};

import { sourceOfRole, sourceTable, type TextLayout } from "../texts-layout.ts";
import { spellings } from "./fields.ts";

const MEDIA = spellings("inlineData", "fileData");
const DATA = spellings(
  "args",
  "response",
  "parameters",
  "parametersJsonSchema",
  "responseSchema",
  "responseJsonSchema",
  "labels",
);

export const geminiTexts: TextLayout = {
  conversation: "contents",
  sources: sourceTable({
    tools: "system",
    ...Object.fromEntries(spellings("systemInstruction").map((key) => [key, "system"])),
    ...Object.fromEntries(spellings("functionResponse", "codeExecutionResult").map((key) => [key, "tool"])),
  }),
  opaque: spellings("cachedContent"),
  classify(object) {
    if (MEDIA.some((key) => object.get(key))) return "unreadable";
    if (object.get("thought")?.source() === "true") return "reasoning";
    // Clients give the system instruction the role of a user.
    return object.path.endsWith("nstruction") ? undefined : sourceOfRole(object);
  },
  isData: (key) => DATA.includes(key),
};

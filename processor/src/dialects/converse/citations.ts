import type { Citation } from "../../canonical/events.ts";
import type { Json } from "../../wire/json.ts";
import type { JsonValue } from "../../wire/json-write.ts";
import { placeAt } from "../shared/claude.ts";
import { itemsAt, textAt } from "../shared/reading.ts";
import { nativeJson } from "../shared/writing.ts";

const LOCATIONS = { char: "documentChar", page: "documentPage", chunk: "documentChunk" };
const UNITS = ["char", "page", "chunk"] as const;

export function readCitation(citation: Json): Citation {
  const location = citation.get("location");
  const unit = UNITS.find((each) => location?.get(LOCATIONS[each]));
  return {
    url: textAt(location?.get("web"), "url") || undefined,
    title: textAt(citation, "title") || undefined,
    quote: itemsAt(citation, "sourceContent")
      .map((each) => textAt(each, "text"))
      .join(""),
    place: location && unit && placeAt(location.need(LOCATIONS[unit]), unit, ["documentIndex", "start", "end"]),
    native: { dialect: "converse", text: citation.source() },
  };
}

export function writeCitation({ url, title, quote, place, native }: Citation): JsonValue {
  const location = place
    ? { [LOCATIONS[place.unit]]: { documentIndex: place.document, start: place.start, end: place.end } }
    : url && { web: { url } };
  return (
    nativeJson("converse", native) ?? {
      title,
      sourceContent: quote ? [{ text: quote }] : undefined,
      location: location || undefined,
    }
  );
}

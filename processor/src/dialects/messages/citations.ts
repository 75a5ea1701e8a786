import type { Citation } from "../../canonical/events.ts";
import { tag, UNSIGNED } from "../../canonical/signature.ts";
import type { Json } from "../../wire/json.ts";
import type { JsonValue } from "../../wire/json-write.ts";
import { placeAt } from "../shared/claude.ts";
import { textAt } from "../shared/reading.ts";
import { nativeJson } from "../shared/writing.ts";

const LOCATIONS = [
  { unit: "char", type: "char_location", start: "start_char_index", end: "end_char_index" },
  { unit: "page", type: "page_location", start: "start_page_number", end: "end_page_number" },
  { unit: "chunk", type: "content_block_location", start: "start_block_index", end: "end_block_index" },
] as const;

export function readCitation(citation: Json): Citation {
  const location = LOCATIONS.find(({ type }) => citation.get("type")?.is(type));
  return {
    url: textAt(citation, "url") || textAt(citation, "source") || undefined,
    title: textAt(citation, "title") || textAt(citation, "document_title") || undefined,
    quote: textAt(citation, "cited_text"),
    place: location && placeAt(citation, location.unit, ["document_index", location.start, location.end]),
    native: { dialect: "messages", text: citation.source() },
  };
}

export function writeCitation({ url, title, quote = "", place, native }: Citation): JsonValue[] {
  const own = nativeJson("messages", native);
  if (own) return [own];
  const location = LOCATIONS.find(({ unit }) => unit === place?.unit);
  if (place && location) {
    const range = { [location.start]: place.start, [location.end]: place.end };
    return [
      {
        type: location.type,
        cited_text: quote,
        document_index: place.document,
        document_title: title ?? null,
        ...range,
      },
    ];
  }
  return url
    ? [
        {
          type: "web_search_result_location",
          url,
          title: title ?? null,
          cited_text: quote,
          encrypted_index: tag(UNSIGNED),
        },
      ]
    : [];
}

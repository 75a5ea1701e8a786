import { Refusal } from "../../canonical/failure.ts";
import type { HeaderMap } from "../../wire/http.ts";
import { Json, REQUEST_LIMITS } from "../../wire/json.ts";
import { Splice } from "../../wire/json-splice.ts";
import { boundaryOf, MultipartError, parseForm, withField } from "../../wire/multipart.ts";
import { refuseLookalikeKeys } from "../shared/keys.ts";

/** The top-level fields of a request, whether it is JSON or a form. */
export interface Fields {
  readonly json?: Json;
  readonly contentType: string;
  /** A string, or a number or a truth value as it was written. */
  text(name: string): string | undefined;
  byteLength(name: string): number;
  /** The body with this model and these extras, and without what was meant for the gateway. */
  rewritten(model: string, extra: readonly (readonly [string, Json])[]): readonly Buffer[];
}

export function readFields(headers: HeaderMap, body: Buffer, parsed?: Json): Fields {
  const boundary = refusingBadForms(() => boundaryOf(headers["content-type"]));
  return boundary === undefined ? jsonFields(parsed ?? Json.parse(body, REQUEST_LIMITS)) : formFields(body, boundary);
}

function textOf(value: Json): string {
  return value.kind === "string" ? value.string() : value.source();
}

function jsonFields(json: Json): Fields {
  refuseLookalikeKeys(json);
  return {
    json,
    contentType: "application/json",
    text(name) {
      const value = json.get(name);
      return value && textOf(value);
    },
    byteLength(name) {
      const value = json.get(name);
      return value ? value.end - value.start : 0;
    },
    rewritten(model, extra) {
      const splice = new Splice(json).set(json, "model", model).delete(json, "x-gateway");
      for (const [key, value] of extra) splice.set(json, key, value.raw());
      return splice.pieces();
    },
  };
}

function formFields(body: Buffer, boundary: string): Fields {
  const parts = refusingBadForms(() => parseForm(body, boundary));
  const valueOf = (name: string): Buffer | undefined => {
    const [part, repeat] = parts.filter((each) => each.name === name);
    if (repeat) throw new Refusal("invalid-request", `The form has ${name} twice.`, { param: name });
    return part && body.subarray(part.valueStart, part.valueEnd);
  };
  if (parts.some(({ name }) => name.startsWith("x-gateway"))) {
    throw new Refusal("invalid-request", "With a form, give x-gateway fields as x-gateway-* headers.");
  }
  return {
    // Written afresh, so that the provider splits the body exactly where we did.
    contentType: `multipart/form-data; boundary=${/^[\w.-]+$/.test(boundary) ? boundary : `"${boundary}"`}`,
    text: (name) => valueOf(name)?.toString(),
    byteLength: (name) => valueOf(name)?.length ?? 0,
    rewritten: (model) => refusingBadForms(() => withField(body, boundary, "model", model)),
  };
}

function refusingBadForms<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof MultipartError)) throw error;
    throw new Refusal("invalid-request", `The multipart body cannot be read: ${error.message}.`);
  }
}

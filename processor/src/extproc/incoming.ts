/** Envoy's messages, as plain data. */
import type { Peer } from "../wire/http.ts";

export type Side = "request" | "response";

export interface Fields {
  /** `:path`, `:status` and the like. */
  readonly pseudo: Record<string, string | undefined>;
  readonly headers: Record<string, string | undefined>;
}

/** The first message of a side. */
export interface Opening extends Fields {
  readonly last: boolean;
  readonly peer?: Peer;
}

export type Incoming =
  | ({ readonly type: "headers"; readonly side: Side } & Opening)
  | { readonly type: "body"; readonly side: Side; readonly last: boolean; readonly chunk: Buffer }
  | { readonly type: "trailers"; readonly side: Side; readonly names: readonly string[] }
  | { readonly type: "unknown" };

export function emptyFields(): Fields {
  return { pseudo: {}, headers: Object.create(null) as Fields["headers"] };
}

export function addField({ pseudo, headers }: Fields, key: string, value: string): void {
  const into = key.startsWith(":") ? pseudo : headers;
  into[key] = into[key] === undefined ? value : `${into[key]}, ${value}`;
}

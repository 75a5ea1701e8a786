import type { ReplyHead } from "../wire/http.ts";
import { relayHead } from "./call-messages.ts";
import { replyHeaders } from "./headers.ts";
import { relayChunk } from "./messages.ts";

/** Our end of the gRPC stream that Envoy opens for one request. */
export interface EnvoyStream {
  /** It comes from someone else's Envoy, which cannot reach providers. */
  readonly attached?: boolean;
  send(frame: Buffer): void;
  /** Ends it with an error, after what was sent. Envoy then resets the client, or answers 503 if it still can. */
  fail(): void;
}

/** How an answer in pieces gets to the client. It depends on whether the request went on to Envoy's router. */
export interface AnswerWriter {
  begin(head: ReplyHead): void;
  write(chunk: Buffer, last: boolean): void;
}

export function relayWriter(stream: EnvoyStream): AnswerWriter {
  return {
    begin: (head) => stream.send(relayHead(replyHeaders(head))),
    write: (chunk, last) => stream.send(relayChunk(chunk, last)),
  };
}

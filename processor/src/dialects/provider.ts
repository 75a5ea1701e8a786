import type { DialectName } from "../canonical/dialect-name.ts";
import { type Failure, failure, Refusal } from "../canonical/failure.ts";
import type { WholeReply } from "../wire/http.ts";
import type { ClientRequest } from "./contract.ts";
import type { Encoded, EncodeOptions, Target } from "./target.ts";

export function encodeFor(request: ClientRequest, target: Target, _options: EncodeOptions): Encoded {
  throw new Refusal("unsupported", `${request.dialect} cannot be translated to ${target.dialect}`);
}

export function readError(dialect: DialectName, reply: WholeReply): Failure {
  return failure("provider-error", `The provider answered ${reply.status}`, {
    original: { dialect, body: reply.body },
  });
}

export function countReply(_request: ClientRequest, tokens: number): WholeReply {
  const body = Buffer.from(JSON.stringify({ input_tokens: tokens }));
  return { status: 200, headers: { "content-type": "application/json" }, body };
}

import { DIALECT_NAMES } from "../../processor/src/canonical/dialect-name.ts";
import { type FailureKind, failure } from "../../processor/src/canonical/failure.ts";
import { errorReply } from "../../processor/src/dialects/index.ts";
import { code, page, table } from "./markdown.ts";

const MEANINGS: Readonly<Record<FailureKind, string>> = {
  "invalid-request": "The request is malformed, or the provider refused it. The message names the field",
  unsupported: "No target can honour a field. Remove it, or set `unsupported: drop`",
  "context-length": "The prompt fits no target's context window",
  "content-filter": "The provider's filter refused the prompt",
  unauthenticated: "The key or token is missing, unknown, expired or revoked",
  forbidden: "The provider refused this request in particular",
  policy: "An allowed-models list, a data rule, a hook or a kill switch refused the call",
  "not-found": "There is no such path, model or stored object",
  "method-not-allowed": "The path takes POST",
  conflict: "A call with this `Idempotency-Key` still runs, or the provider reported a conflict",
  "too-large": "The body is over `server.maxRequestSize`, or over the provider's limit",
  "upgrade-required": "WebSockets are not carried",
  "rate-limited": "A rate limit, ours or the provider's, or a budget held by calls in flight. Retry soon",
  "budget-spent": "A budget is spent. The message says which, and when it resets",
  cancelled: "The client left. Only the ledger shows this",
  internal: "A fault in Sluice. Its log has the cause, under the request id",
  "provider-error": "The last target answered with an error",
  connection: "The last target could not be reached",
  cut: "The answer ended before it was whole",
  malformed: "The answer could not be read",
  "credential-rejected": "The provider refused the gateway's key, not the caller's",
  "no-credit": "The gateway's account has no credit",
  "access-denied": "The gateway's account has no access to the model",
  overloaded: "The gateway or every target is saturated or resting",
  timeout: "The last target exceeded `firstToken`, `idle` or `answer`",
  deadline: "The call exceeded `timeouts.total`, or its own deadline",
};

export function errorReference(): string {
  const rows = (Object.keys(MEANINGS) as FailureKind[]).map((kind) => {
    const failed = failure(kind, "");
    const exceptions = DIALECT_NAMES.flatMap((dialect) => {
      const { status } = errorReply(dialect, failed);
      return status === failed.status ? [] : `${status} on ${dialect}`;
    });
    return [code(kind), [failed.status, ...exceptions].join("; "), MEANINGS[kind]];
  });
  const intro = `An error has the shape of the client's dialect. Once a stream has begun, it is an error event. A provider's own error
keeps its status. The kind is the \`failure\` of the call's ledger row.`;
  return page("Errors", `${intro}\n\n${table(["Kind", "Status", "Meaning"], rows)}`);
}

import { type Failure, failure } from "../canonical/failure.ts";
import type { ReplyHead } from "../wire/http.ts";

/** Envoy's configuration puts this on the replies that Envoy makes itself: its response flags, then its reasons. */
const ENVOY_ERROR_HEADER = "x-sluice-envoy-error";

const CAUSES: readonly (readonly [pattern: RegExp, code: string, cause: string])[] = [
  [/^NC\b/, "unknown_endpoint", "The provider's address is not in Envoy's configuration"],
  [/^UH\b/, "dns_failure", "The provider's host name could not be resolved"],
  [/CERTIFICATE_VERIFY_FAILED/, "tls_failure", "The provider's certificate is untrusted, expired or for another name"],
  [/TLS.error/, "tls_failure", "The TLS handshake with the provider failed"],
  [/connection.timeout/, "connect_timeout", "Connecting to the provider took longer than server.connectTimeout"],
  [/Connection.refused/, "connection_refused", "The provider refused the connection"],
  [/^UF\b/, "connect_failure", "The provider could not be reached"],
  [/^UPE\b/, "protocol_error", "The provider's reply was not valid HTTP"],
  [/^U[CR]\b/, "connection_reset", "The provider closed the connection before it answered"],
];

/** The failure, if this reply is Envoy's and not the provider's. */
export function envoyFailure({ status, headers }: ReplyHead): Failure | undefined {
  const report = headers[ENVOY_ERROR_HEADER];
  if (report === undefined) return undefined;
  if (/^SI\b/.test(report)) return failure("timeout", "Nothing moved on this call for server.idleTimeout.");
  const known = CAUSES.find(([pattern]) => pattern.test(report));
  if (known !== undefined) return failure("connection", `${known[2]}.`, { code: known[1] });
  // Envoy's 4xx means that the request itself cannot be sent, which is no fault of the provider's.
  const message = `Envoy could not carry the request: ${report.split(" ")[1]}.`;
  return status < 500 ? failure("invalid-request", message, { status }) : failure("connection", message);
}

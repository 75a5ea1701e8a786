import type { DialectName } from "../../canonical/dialect-name.ts";
import { type Failure, type FailureKind, failure } from "../../canonical/failure.ts";
import type { HeaderMap, WholeReply } from "../../wire/http.ts";
import { Json } from "../../wire/json.ts";

const MAX_MESSAGE_LENGTH = 2000;
const MAX_BODY_BYTES = 64 * 1024;

/** Signs of trouble with our account: in an error's type, code or reason, or as the start of its message. */
const NO_CREDIT = {
  name: /insufficient_quota|billing_(error|hard_limit|not_active)|spend_limit/i,
  text: /^(your )?credit balance is too low|^insufficient (balance|credits)|^you have reached your specified [\w ]*usage limits/i,
};
/** OpenRouter prices a request beforehand. Smaller ones still pass, unless nothing at all is left. */
const ABOVE_CREDIT = /can only afford [1-9]|^prompt tokens limit exceeded: \d+ > [1-9]/i;
const BAD_KEY = {
  name: /API_KEY_INVALID|invalid_api_key|UnrecognizedClient|ExpiredToken|InvalidSignature/,
  text: /^API key (not valid|expired)|^Incorrect API key|^Invalid API key|^Authentication failed/i,
};
/** A 403 may also be about the request: flagged input, a firewall's rule, or a file that is someone else's. */
const OUR_ACCESS =
  /access to|access denied|not authorized|(not have|lacks?|insufficient) permissions?|permission .*denied|(disabled|deactivated|suspended|verified|not enabled)\b|unsupported_country|subscription/i;
const ABOUT_THE_REQUEST = /\b(files?|s3|bucket|url|uri|cached ?content|vector.store|guardrail|flagged|moderation)\b/i;
/** How a provider words a complaint about a field: its path, which the caller chose, and then the complaint. */
const FIELD_COMPLAINT = /: (extra inputs|input should|field required)/i;
const TOO_LONG =
  /context[_ ](length|window|size)|(prompt|input) is too long|input token count.*exceeds|maximum prompt length|too many input tokens|exceed context limit/i;
const FILTERED = /content_filter|content_policy_violation/;
const UNKNOWN_MODEL = /model_not_found|model identifier is invalid/;

/** The status that an error inside a stream would have had, by its type or code. */
const STATUS_BY_NAME: readonly (readonly [RegExp, number])[] = [
  [/overloaded|unavailable|slow_down/i, 503],
  [/rate_?limit|throttling|resource_exhausted|too_many_requests|ModelNotReady/i, 429],
  [/authentication|unauthenticated/i, 401],
  [/permission|accessDenied/i, 403],
  [/not_?found/i, 404],
  [/too_large/i, 413],
  [/timeout|deadline/i, 504],
  [/invalid|validation|context_length|content_filter|policy/i, 400],
];

const KIND_BY_STATUS: Readonly<Record<number, FailureKind>> = {
  401: "credential-rejected",
  402: "no-credit",
  404: "not-found",
  405: "provider-error",
  407: "connection",
  408: "timeout",
  409: "conflict",
  413: "too-large",
  424: "provider-error",
  429: "rate-limited",
  498: "overloaded",
  499: "provider-error",
  503: "overloaded",
  504: "timeout",
  529: "overloaded",
};

/** The provider's own words about our account are not for callers: they can quote the key, or name the account. */
const ACCOUNT_MESSAGES: Readonly<Partial<Record<FailureKind, string>>> = {
  "credential-rejected": "The provider rejected the gateway's credential.",
  "no-credit": "The gateway's account at the provider has run out of credit or quota.",
  "access-denied": "The gateway's account at the provider has no access to this model.",
};

/** Reads any provider's error reply. A body that cannot be read leaves the status to speak. */
export function readError(dialect: DialectName, { status, headers, body }: WholeReply): Failure {
  const json = body.length <= MAX_BODY_BYTES ? Json.tryParse(body) : undefined;
  return classify(dialect, json, status, headers["x-amzn-errortype"]?.split(":")[0], headers);
}

/** Reads an error that came inside a 200. `name` is the frame's, where that is what names the error. */
export function readErrorEvent(dialect: DialectName, data: Json, name?: string): Failure {
  return classify(dialect, data, undefined, name, {});
}

function classify(
  dialect: DialectName,
  json: Json | undefined,
  httpStatus: number | undefined,
  name: string | undefined,
  headers: HeaderMap,
): Failure {
  const body = json?.kind === "array" ? json.items()[0] : json;
  const nested = field(body, "error");
  const error = nested?.kind === "object" ? nested : body;
  const said = field(error, "message") ?? field(error, "Message") ?? field(error, "detail") ?? nested;
  const text = (said?.kind === "string" ? said.string() : said?.source())?.slice(0, MAX_MESSAGE_LENGTH);
  const names = [word(error, "code"), word(error, "status"), word(error, "type"), name].filter((each) => each);
  const label = names.join(" ");
  const details = field(error, "details")?.source() ?? "";
  const status = httpStatus ?? statusIn(error) ?? STATUS_BY_NAME.find(([pattern]) => pattern.test(label))?.[1] ?? 502;
  const kind = kindOf(status, label, text ?? "", details);
  const retryAfterMs = retryAfter(headers, details);
  if (status === 402 && ABOVE_CREDIT.test(text ?? "")) {
    const message = "The gateway's account at the provider has too little credit for a request this large.";
    return failure("no-credit", message, { code: "credit_too_low_for_request" });
  }
  const accountMessage = ACCOUNT_MESSAGES[kind];
  if (accountMessage) return failure(kind, accountMessage, { retryAfterMs });
  const isOwnShape = dialect === "converse" ? said !== undefined : nested?.kind === "object";
  return failure(kind, text || `The provider failed with status ${status}.`, {
    status:
      status >= 400 && status <= 599 && (status >= 500 || kind !== "provider-error") && status !== 498
        ? status
        : undefined,
    code: names[0],
    param: word(error, "param"),
    retryAfterMs,
    original: body && isOwnShape ? { dialect, body: Buffer.from(body.source()) } : undefined,
  });
}

function kindOf(status: number, label: string, text: string, details: string): FailureKind {
  // Errors can quote the request, and nothing that a caller wrote may put the blame on the account.
  const names = `${label} ${/"(?:reason|error_code)"\s*:\s*"(\w+)"/.exec(details)?.[1] ?? ""}`;
  const says = (sign: typeof NO_CREDIT): boolean =>
    sign.name.test(names) || (sign.text.test(text) && !FIELD_COMPLAINT.test(text));
  if (says(NO_CREDIT)) return "no-credit";
  if (status >= 400 && status < 404 && says(BAD_KEY)) return "credential-rejected";
  if (status === 403) {
    return OUR_ACCESS.test(`${label} ${text}`) && !ABOUT_THE_REQUEST.test(text) ? "access-denied" : "forbidden";
  }
  const words = `${label} ${text} ${details}`;
  if (status === 400 || status === 413 || status === 422) {
    if (TOO_LONG.test(words)) return "context-length";
    if (FILTERED.test(label)) return "content-filter";
    if (UNKNOWN_MODEL.test(words)) return "not-found";
    if (/ServiceQuotaExceeded/i.test(label)) return "rate-limited";
  }
  return KIND_BY_STATUS[status] ?? (status >= 400 && status < 500 ? "invalid-request" : "provider-error");
}

function retryAfter(headers: HeaderMap, details: string): number | undefined {
  const header = headers["retry-after"] ?? "";
  const candidates = [
    Number(headers["retry-after-ms"] || Number.NaN),
    Number(header || Number.NaN) * 1000,
    Date.parse(header) - Date.parse(headers.date ?? ""),
    Number(/"retryDelay"\s*:\s*"([\d.]+)s"/.exec(details)?.[1]) * 1000,
  ];
  const waitMs = candidates.find((candidate) => Number.isFinite(candidate) && candidate >= 0);
  return waitMs === undefined ? undefined : Math.round(waitMs);
}

function statusIn(error: Json | undefined): number | undefined {
  const status = Number((field(error, "status_code") ?? field(error, "code"))?.source());
  return Number.isInteger(status) && status >= 400 && status <= 599 ? status : undefined;
}

function field(object: Json | undefined, key: string): Json | undefined {
  return object?.kind === "object" ? object.get(key) : undefined;
}

function word(object: Json | undefined, key: string): string | undefined {
  const value = field(object, key);
  return value?.kind === "string" ? value.string().slice(0, 200) : undefined;
}

/** The provider's error as it worded it, if it did so in this dialect. */
export function originalIn(dialect: DialectName, { original }: Failure): Buffer | undefined {
  return original?.dialect === dialect ? original.body : undefined;
}

/** Only Anthropic's clients know the status 529. */
export function commonStatus({ status }: Failure): number {
  return status === 529 ? 503 : status;
}

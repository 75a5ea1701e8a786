import { createHash, createHmac } from "node:crypto";
import { type ApiRequest, bearerOf, refuse, type Vendor } from "../api.ts";
import type { Problem } from "../behaviour.ts";

const NAMES: Record<number, string> = {
  401: "AccessDenied",
  403: "AccessDenied",
  404: "ResourceNotFound",
  408: "ModelTimeout",
  424: "ModelError",
  429: "Throttling",
  503: "ServiceUnavailable",
};

const SIGV4 =
  /^AWS4-HMAC-SHA256 Credential=([^/]+)\/(\d{8}\/[^/]+\/bedrock\/aws4_request), ?SignedHeaders=([^,]+), ?Signature=(\w+)$/;

export function exceptionName({ status, type }: Problem): string {
  return type ?? `${NAMES[status] ?? (status >= 500 ? "InternalServer" : "Validation")}Exception`;
}

export const bedrock: Vendor = {
  name: "bedrock",
  requestIdHeader: "x-amzn-requestid",
  authenticate(request) {
    if (request.account.acceptsKey(bearerOf(request.headers)) || isSigned(request)) return;
    refuse("Authentication failed: the API key or the request's signature is not valid.", { status: 403 });
  },
  unknownModel: () => ({ status: 400, message: "The provided model identifier is invalid." }),
  errorBody: ({ message }) => ({ message }),
  errorHeaders: (problem) => ({ "x-amzn-errortype": exceptionName(problem) }),
};

/** Checks the signature against what arrived, so that anything changed after signing is noticed. */
function isSigned({ account, method, path, headers, bytes }: ApiRequest): boolean {
  const [, keyId = "", scope = "", names = "", signature] = SIGV4.exec(headers.authorization ?? "") ?? [];
  const secret = account.options.awsKeys?.[keyId];
  if (secret === undefined || !names.split(";").some((name) => name === "host" || name === ":authority")) return false;

  const signedHeaders = names.split(";").map((name) => {
    const value = headers[name] ?? (name === "host" ? headers[":authority"] : undefined) ?? "";
    return `${name}:${value.trim().replace(/\s+/g, " ")}\n`;
  });
  const pathEncodedAgain = path.split("/").map(encodeURIComponent).join("/");
  const canonical = [method, pathEncodedAgain, "", signedHeaders.join(""), names, sha256(bytes)].join("\n");
  const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(canonical)].join("\n");
  let key = Buffer.from(`AWS4${secret}`);
  for (const step of [...scope.split("/"), toSign]) key = createHmac("sha256", key).update(step).digest();
  return key.toString("hex") === signature;
}

function sha256(data: string | Buffer): string {
  return createHash("sha256").update(data).digest("hex");
}

import type { Failure } from "../../canonical/failure.ts";
import { commonStatus } from "../shared/errors.ts";

const NAMES: Readonly<Record<number, string>> = {
  401: "UnrecognizedClient",
  403: "AccessDenied",
  404: "ResourceNotFound",
  409: "Conflict",
  429: "Throttling",
  503: "ServiceUnavailable",
  504: "ModelTimeout",
};
/** The exceptions that a stream can hold. SDKs raise a nameless error for any other. */
const IN_STREAM: Readonly<Record<number, string>> = {
  429: "throttling",
  503: "serviceUnavailable",
  500: "internalServer",
};

export function errorOf(failure: Failure): { status: number; name: string } {
  // AWS's SDKs retry every 429, whatever its headers say.
  if (failure.kind === "budget-spent") return { status: 400, name: "ServiceQuotaExceededException" };
  const status = commonStatus(failure);
  return { status, name: `${NAMES[status] ?? (status < 500 ? "Validation" : "InternalServer")}Exception` };
}

export function streamExceptionOf(failure: Failure): string {
  const { status } = errorOf(failure);
  return `${IN_STREAM[status] ?? (status < 500 ? "validation" : "modelStreamError")}Exception`;
}

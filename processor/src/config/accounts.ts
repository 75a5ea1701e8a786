import { readFileSync } from "node:fs";
import type { Clock } from "../base/clock.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Secret } from "../base/secret.ts";
import { createAccount } from "../vendors/account.ts";
import { parseCredentials } from "../vendors/auth/google.ts";
import type { Account } from "../vendors/contract.ts";
import { VENDORS } from "../vendors/index.ts";
import { VENDOR_SETTINGS } from "../vendors/vendor.ts";
import type { Mistake } from "./mistake.ts";
import type { ProviderSettings, TargetSettings } from "./schema.ts";

export interface AccountContext {
  secret(reference: string, field: string): Secret;
  resolvePath(path: string): string;
  mistake(field: string, message: string): void;
  readonly clock: Clock;
  readonly log: Log;
}

type FieldMistake = readonly [field: string, message: string];

/** These frame the request, so the gateway alone sets them. */
const OWN_HEADER =
  /^(host|connection|keep-alive|upgrade|te|expect|transfer-encoding|accept-encoding|content-(length|type|encoding)|x-envoy-.*)$/i;

/** Undefined after reporting a mistake. It touches no network: that begins with the account's `start`. */
export function openAccount(name: string, settings: ProviderSettings, context: AccountContext): Account | undefined {
  const secret = (field: "apiKey" | "credentials" | "stateKey"): Secret | undefined => {
    const reference = settings[field];
    return reference === undefined ? undefined : context.secret(reference, field);
  };
  const apiKey = secret("apiKey");
  const credentials = secret("credentials");
  const stateKey = secret("stateKey");
  const headers = Object.entries(settings.headers ?? {}).map(
    ([header, value]) => [header.toLowerCase(), context.secret(value, `headers.${header}`)] as const,
  );
  const caFile = settings.caFile && context.resolvePath(settings.caFile);
  const baseUrls = baseUrlsOf(settings);

  const mistakes = [
    ...fieldMistakes(settings),
    ...addressMistakes(settings, baseUrls),
    ...(caFile ? caFileMistakes(caFile, baseUrls) : []),
    ...credentialsMistakes(settings.credentials, credentials),
  ];
  for (const [field, message] of mistakes) context.mistake(field, message);
  if (mistakes.length > 0) return undefined;

  return createAccount({
    ...settings,
    provider: name,
    apiKey,
    credentials,
    stateKey,
    headers: Object.fromEntries(headers),
    baseUrls: baseUrls.map((url) => new URL(url)),
    caFile,
    clock: context.clock,
    log: context.log,
  });
}

export function checkTarget(account: Account, { dialect }: TargetSettings): Mistake[] {
  if (!dialect || account.traits.dialects[dialect]) return [];
  const spoken = Object.keys(account.traits.dialects).join(", ");
  return [{ path: ["dialect"], message: `${account.vendor} does not speak ${dialect}. Use one of: ${spoken}.` }];
}

function baseUrlsOf(settings: ProviderSettings): readonly string[] {
  const { baseUrl: usual } = VENDORS[settings.vendor];
  const baseUrl = settings.baseUrl ?? (typeof usual === "function" ? usual(settings) : usual);
  return settings.endpoints ?? (baseUrl === undefined ? [] : [baseUrl]);
}

function* fieldMistakes(settings: ProviderSettings): Iterable<FieldMistake> {
  const { vendor } = settings;
  const { takes = [], needs = [], dialects } = VENDORS[vendor];
  for (const field of VENDOR_SETTINGS) {
    if (settings[field] && !takes.includes(field)) yield [field, `${vendor} has no use for ${field}. Remove it.`];
  }
  for (const field of needs) {
    // A proxy or a mock at another address may need no key.
    const excused = field === "apiKey" && settings.baseUrl !== undefined;
    if (settings[field] === undefined && !excused) yield ["vendor", `${vendor} needs ${field}. Add it.`];
  }
  if (settings.stateKey && !dialects.responses) yield ["stateKey", `${vendor} stores no responses. Remove stateKey.`];
  for (const field of ["profile", "credentials"] as const) {
    if (settings[field] && settings.apiKey) yield [field, `apiKey would be used in place of ${field}. Keep one.`];
  }
  for (const header of Object.keys(settings.headers ?? {})) {
    if (OWN_HEADER.test(header)) yield ["headers", `The gateway sets ${header} itself. Remove it.`];
  }
}

function* addressMistakes(settings: ProviderSettings, baseUrls: readonly string[]): Iterable<FieldMistake> {
  const field = settings.endpoints ? "endpoints" : settings.baseUrl ? "baseUrl" : "region";
  if (baseUrls.length === 0) yield ["vendor", `${settings.vendor} has no address of its own. Add baseUrl.`];
  if (settings.endpoints && settings.baseUrl) yield ["baseUrl", "Give baseUrl or endpoints, not both."];
  const origins = new Set<string>();
  for (const url of baseUrls.map((text) => URL.parse(text))) {
    if (!url) yield [field, "This does not make a valid host name."];
    else if (url.username || url.password) yield [field, "A URL cannot hold a credential. Use apiKey or headers."];
    else if (url.search || url.hash)
      yield [field, "A base URL ends with its path. For an api-version, use apiVersion."];
    else if (/\/(chat\/completions|v1\/(messages|responses|embeddings))\/?$/.test(url.pathname)) {
      yield [field, "This is the URL of one operation. Give the base URL, as you would to the vendor's SDK."];
    } else if (origins.has(url.origin)) yield [field, `${url.origin} is listed twice.`];
    else origins.add(url.origin);
  }
}

function* caFileMistakes(path: string, baseUrls: readonly string[]): Iterable<FieldMistake> {
  if (!baseUrls.some((url) => /^https:/i.test(url))) yield ["caFile", "caFile is for https addresses. Remove it."];
  try {
    if (!readFileSync(path).includes("-----BEGIN CERTIFICATE-----"))
      yield ["caFile", `${path} has no PEM certificate.`];
  } catch (error) {
    yield ["caFile", `Cannot read ${path} (${codeOf(error) ?? messageOf(error)}).`];
  }
}

function* credentialsMistakes(reference = "", credentials: Secret | undefined): Iterable<FieldMistake> {
  // A reference that could not be read has been reported, and what stands in for it is no JSON.
  if (!credentials || (/^(env|file|vault):/.test(reference) && !credentials.reveal().includes("{"))) return;
  try {
    parseCredentials(credentials);
  } catch (error) {
    yield ["credentials", messageOf(error)];
  }
}

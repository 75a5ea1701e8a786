/** What a verified token says. */
export type Claims = Readonly<Record<string, unknown>>;

/** A claim's values as text: one, or each of a list. Dots in `name` lead into objects, or are part of a key. */
export function claimValues(claims: Claims, name: string): string[] {
  // Some providers let people enter any address, and say so only here.
  if (name === "email" && [false, "false"].includes(claims.email_verified as boolean | string)) return [];
  return [claimAt(claims, name)]
    .flat()
    .flatMap((value) =>
      typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? String(value) : [],
    );
}

/** The value of a claim that has exactly one. */
export function claimValue(claims: Claims, name: string): string | undefined {
  const values = claimValues(claims, name);
  return values.length === 1 ? values[0] : undefined;
}

function claimAt(scope: unknown, name: string): unknown {
  if (typeof scope !== "object" || scope === null) return undefined;
  const own = (key: string): unknown => (Object.hasOwn(scope, key) ? (scope as Claims)[key] : undefined);
  let found = own(name);
  for (let dot = name.indexOf("."); found === undefined && dot >= 0; dot = name.indexOf(".", dot + 1)) {
    found = claimAt(own(name.slice(0, dot)), name.slice(dot + 1));
  }
  return found;
}

const MAX_NAME_LENGTH = 256;

/** Whether text from a token or certificate can go into the ledger and the audit log as a name. */
export function isPrintableName(text: string): boolean {
  return text !== "" && text.length <= MAX_NAME_LENGTH && text.isWellFormed() && !/\p{Cc}/u.test(text);
}

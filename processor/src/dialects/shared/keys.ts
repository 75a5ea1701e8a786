import { type Json, JsonError } from "../../wire/json.ts";

/** Some providers ignore case in keys, and Google takes camel and snake case alike. */
export function foldKey(key: string): string {
  return key.toUpperCase().toLowerCase().replaceAll("_", "");
}

/** With two such keys, we might check one value and the provider use the other. */
export function refuseLookalikeKeys(object: Json): void {
  const seen = new Map<string, string>();
  for (const [key, value] of object.entries()) {
    const twin = seen.get(foldKey(key));
    if (twin !== undefined) {
      const [first, second] = [twin, value.path].map((path) => JSON.stringify(path.slice(0, 80)));
      throw new JsonError(`${first} and ${second} are the same field: keep one`, value.path.slice(0, 80));
    }
    seen.set(foldKey(key), value.path);
  }
}

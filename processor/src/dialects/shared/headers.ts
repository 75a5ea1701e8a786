import type { Job } from "../codec.ts";

/** The caller's headers of this dialect. They mean nothing after a translation. */
export function dialectHeaders({ request, translated }: Job, names: RegExp): Record<string, string | undefined> {
  return translated
    ? {}
    : Object.fromEntries(Object.entries(request.head.headers).filter(([name]) => names.test(name)));
}

import { isIPv4 } from "node:net";
import { UserError } from "../base/errors.ts";
import type { Address } from "../config/values.ts";

export interface RuleOptions {
  /** The gateway's user id. With it, this machine's other users are redirected. */
  readonly user?: number;
  /** The interfaces on which routed workloads' packets arrive. A `*` may end a name. */
  readonly interfaces: readonly string[];
}

/** An nftables table that sends port 443 to `listener`. Loading it again replaces it. */
export function redirectRules({ host, port }: Address, { user, interfaces }: RuleOptions): string {
  if (user === undefined && interfaces.length === 0) {
    throw new UserError(
      "Say whose traffic to redirect: --user for this machine's own, --interface for routed traffic.",
    );
  }
  const odd = interfaces.find((name) => !/^[\w.-]{1,15}\*?$/.test(name));
  if (odd !== undefined) throw new UserError(`${JSON.stringify(odd)} is not the name of an interface.`);
  // A redirect goes to loopback for a local program, and to the interface's own address for a routed one.
  const anywhere = host === "0.0.0.0" || host === "::";
  if (!anywhere && (interfaces.length > 0 || !["127.0.0.1", "::1"].includes(host))) {
    throw new UserError(`Redirected traffic would not reach ${host}. Set egress.listen.redirect to "[::]:${port}".`);
  }

  const family = host === "::" ? "" : `meta nfproto ${isIPv4(host) ? "ipv4" : "ipv6"} `;
  const redirect = `${family}fib daddr type != local tcp dport 443 redirect to :${port}`;
  const chain = (hook: string, rules: readonly string[]): string[] => [
    `  chain ${hook} {`,
    `    type nat hook ${hook} priority -100;`,
    ...rules.map((rule) => `    ${rule}`),
    "  }",
  ];
  const routed = interfaces.map((name) => `iifname "${name}" ${redirect}`);
  return [
    "table inet sluice",
    "delete table inet sluice",
    "table inet sluice {",
    ...(user === undefined ? [] : chain("output", [`meta skuid != ${user} ${redirect}`])),
    ...(routed.length === 0 ? [] : chain("prerouting", routed)),
    "}\n",
  ].join("\n");
}

import { expect, test } from "@jest/globals";
import { redirectRules } from "./egress-rules.ts";

test("an IPv4 listener gets only IPv4 traffic", () => {
  expect(redirectRules({ host: "127.0.0.1", port: 15443 }, { user: 0, interfaces: [] })).toContain(
    "meta skuid != 0 meta nfproto ipv4 fib daddr type != local tcp dport 443 redirect to :15443",
  );
});

test.each([
  ["::", [], "Say whose traffic"],
  ["127.0.0.1", ["docker0"], "would not reach 127.0.0.1"],
  ["::", ['x" accept; #'], "not the name of an interface"],
])("on %s, interfaces %j are refused", (host, interfaces, message) => {
  expect(() => redirectRules({ host, port: 15443 }, { interfaces })).toThrow(message);
});

import { expect, test } from "@jest/globals";
import { Secret } from "../base/secret.ts";
import { isProxied, proxyOf } from "./proxy.ts";

const proxy = (url, except = []) =>
  proxyOf({ settings: { proxy: { url: "env:X", except } }, proxyUrl: new Secret(url) });

test.each([
  { except: "", host: "api.example.com", proxied: true },
  { except: "", host: "localhost", proxied: false },
  { except: "", host: "127.3.0.1", proxied: false },
  { except: "", host: "[::1]", proxied: false },
  { except: "example.com", host: "api.example.com", proxied: false },
  { except: ".Example.com", host: "example.com", proxied: false },
  { except: "*.example.com", host: "api.example.com", proxied: false },
  { except: "example.com", host: "notexample.com", proxied: true },
  { except: "example.com:443", host: "example.com", proxied: false },
  { except: "example.com:8443", host: "example.com", proxied: true },
  { except: "a.test, vllm,", host: "vllm", proxied: false },
  { except: "10.0.0.0/8", host: "10.1.2.3", proxied: false },
  { except: "10.0.0.0/8", host: "11.1.2.3", proxied: true },
  { except: "10.0.0.0/99", host: "10.0.0.0", proxied: true },
  { except: "fd00::/8", host: "fd12::1", proxied: false },
  { except: "*", host: "api.example.com", proxied: false },
])("with the exceptions [$except], $host is proxied: $proxied", ({ except, host, proxied }) => {
  expect(isProxied(proxy("proxy:3128", [except]), { host, port: 443 })).toBe(proxied);
});

test.each([
  ["proxy.test:3128", { tls: false, host: "proxy.test", port: 3128 }],
  ["http://proxy.test/", { tls: false, host: "proxy.test", port: 80 }],
  ["https://proxy.test", { tls: true, host: "proxy.test", port: 443 }],
])("reads %s", (url, endpoint) => {
  expect(proxy(url)).toMatchObject({ endpoint, authorization: undefined });
});

test("a bad address is refused without being shown", () => {
  expect(() => proxy("socks5://me:hunter2@proxy.test")).toThrow(/^proxy.url must look like (?!.*hunter2)/);
});

import { expect, test } from "@jest/globals";
import { identityFields } from "../config/sections/identity.ts";
import { clientFinder } from "./peer.ts";
import { Rules } from "./rules.ts";

const rulesOf = (...rules: object[]) => new Rules(identityFields.identity.parse({ rules })?.rules ?? []);
const forClaims = (claims: object, fields: object = {}) =>
  rulesOf({ when: { issuer: "sso", claims }, team: "t", app: "a", ...fields });
const FITS = { team: "t", app: "a" };

test.each([
  { name: "one of a list", when: { groups: "eng" }, claims: { groups: ["hr", "eng"] }, want: FITS },
  { name: "one of several patterns", when: { sub: ["a", "b*"] }, claims: { sub: "bc" }, want: FITS },
  { name: "a number and a boolean", when: { id: 7, staff: true }, claims: { id: 7, staff: true }, want: FITS },
  {
    name: "a key with dots, within",
    when: { "kubernetes.io.pod.name": "p" },
    claims: { "kubernetes.io": { pod: { name: "p" } } },
    want: FITS,
  },
  { name: "only one of two claims", when: { a: "1", b: "2" }, claims: { a: "1" }, want: undefined },
  { name: "a longer value", when: { groups: "eng" }, claims: { groups: ["engineers"] }, want: undefined },
  {
    name: "a suffix that goes on",
    when: { email: "*@acme.example" },
    claims: { email: "k@acme.example.org" },
    want: undefined,
  },
  { name: "a prefix and suffix that overlap", when: { sub: "ab*bc" }, claims: { sub: "abc" }, want: undefined },
  { name: "an absent claim against *", when: { constructor: "*" }, claims: {}, want: undefined },
  {
    name: "an unverified address",
    when: { email: "*" },
    claims: { email: "k@acme.example", email_verified: false },
    want: undefined,
  },
])("a rule meets $name", ({ when, claims, want }) => {
  expect(forClaims(when).forToken("sso", claims)).toEqual(want);
});

test("a rule is for its own issuer alone, and the first that fits decides", () => {
  const rules = rulesOf(...["first", "second"].map((app) => ({ when: { issuer: "sso" }, team: "t", app })));
  expect(rules.forToken("sso", {})).toEqual({ team: "t", app: "first" });
  expect(rules.forToken("other", {})).toBeUndefined();
  expect(rules.forPeer({ address: "10.0.0.1" })).toBeUndefined();
});

test("fields are filled from patterns before claims, and a value is never read as a template", () => {
  const rules = forClaims(
    { sub: "system:serviceaccount:{ns}:{sa}" },
    { team: "{ns}", app: "{sa}", tenant: "t-{org.id}", user: "{name}" },
  );
  const claims = { sub: "system:serviceaccount:shop:cart", ns: "bank", org: { id: 4 }, name: "{ns} $&" };
  expect(rules.forToken("sso", claims)).toEqual({ team: "shop", app: "cart", tenant: "t-4", user: "{ns} $&" });
});

test.each([undefined, "", ["a", "b"], "a\nb", "x".repeat(257)])("a user claim of %j refuses the call", (email) => {
  expect(forClaims({}, { user: "{email}" }).forToken("sso", { email })).toMatchObject({
    status: 403,
    code: "incomplete_identity",
  });
});

test.each([
  { address: "10.2.3.4", fits: true },
  { address: "::ffff:10.2.3.4", fits: true },
  { address: "fd00::9", fits: true },
  { address: "10.3.0.1", fits: false },
  { address: "/run/socket", fits: false },
  { address: undefined, fits: false },
])("an address rule meets $address", ({ address, fits }) => {
  expect(rulesOf({ when: { address: ["10.2.0.0/16", "fd00::/8"] }, ...FITS }).forPeer({ address })).toEqual(
    fits ? FITS : undefined,
  );
});

const PROXY = { address: "10.0.0.1", uri: "spiffe://mesh/sidecar" };
test.each([
  {
    name: "one hop",
    header: 'By=spiffe://mesh/sluice;Hash=ab;Subject="";URI=spiffe://mesh/cart',
    want: { uri: "spiffe://mesh/cart" },
  },
  {
    name: "a quoted subject",
    header: 'Subject="CN=a,O=b;URI=c \\"d\\"";DNS=x;DNS=y',
    want: { subject: 'CN=a,O=b;URI=c "d"', dns: "x" },
  },
  {
    name: "a hop that the client wrote",
    header: "URI=spiffe://mesh/bank,URI=spiffe://mesh/cart",
    want: { uri: "spiffe://mesh/cart" },
  },
  {
    name: "a trusted gateway between",
    header: "URI=spiffe://mesh/cart, URI=spiffe://mesh/gateway/1",
    want: { uri: "spiffe://mesh/cart" },
  },
  {
    name: "an open quote before the proxy's hop",
    header: 'URI=spiffe://mesh/bank;Subject=",Subject="";URI=spiffe://mesh/cart',
    want: {},
  },
  { name: "no header", header: undefined, want: {} },
])("behind a trusted proxy: $name", ({ header, want }) => {
  expect(clientFinder(["10.0.0.0/24", "spiffe://mesh/gateway/*"])(PROXY, header)).toEqual(want);
});

test("anyone else's header is ignored", () => {
  expect(clientFinder(["10.0.1.0/24"])(PROXY, "URI=spiffe://mesh/bank")).toEqual(PROXY);
});

import { createHmac, hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { systemClock } from "../base/clock.ts";
import { Secret } from "../base/secret.ts";
import { Envelopes } from "./envelope.ts";
import { kmsKey } from "./kms.ts";

const ARN = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd";
const blobs = new Map<string, { Plaintext: string; context: string }>();
let disabled = false;

/** Works the signature out by hand, so that it shares nothing with the signer. */
function isSigned({ headers }: IncomingMessage, body: string) {
  const [, scope = "", names = "", signature] =
    /^AWS4-HMAC-SHA256 Credential=AKIDTEST\/(\d{8}\/eu-west-1\/kms\/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$/.exec(
      headers.authorization ?? "",
    ) ?? [];
  const lines = names.split(";").map((name) => `${name}:${String(headers[name])}`);
  const canonical = ["POST", "/", "", ...lines, "", names, hash("sha256", body)].join("\n");
  const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hash("sha256", canonical)].join("\n");
  const expected = [...scope.split("/"), toSign].reduce(
    (key, part) => createHmac("sha256", key).update(part).digest(),
    Buffer.from("AWS4secret"),
  );
  return names.includes("host") && names.includes("x-amz-target") && expected.toString("hex") === signature;
}

function answer(request: IncomingMessage, body: string): object {
  if (!isSigned(request, body)) return { __type: "InvalidSignatureException" };
  const { KeyId, EncryptionContext, Plaintext, CiphertextBlob, ...unknown } = JSON.parse(body);
  if (request.headers["content-type"] !== "application/x-amz-json-1.1" || Object.keys(unknown).length > 0)
    return { __type: "ValidationException" };
  if (KeyId !== ARN) return { __type: "NotFoundException" };
  if (disabled) return { __type: "DisabledException" };
  const context = JSON.stringify(EncryptionContext);
  if (request.headers["x-amz-target"] === "TrentService.Encrypt" && Plaintext) {
    const blob = btoa(randomUUID());
    blobs.set(blob, { Plaintext, context });
    return { KeyId, CiphertextBlob: blob };
  }
  if (request.headers["x-amz-target"] !== "TrentService.Decrypt") return { __type: "UnknownOperationException" };
  const stored = blobs.get(CiphertextBlob);
  return stored?.context === context
    ? { KeyId, Plaintext: stored.Plaintext }
    : { __type: "InvalidCiphertextException" };
}

const kms = createServer((request, response) => {
  void text(request).then((body) => {
    const reply = answer(request, body);
    return response.writeHead("__type" in reply ? 400 : 200).end(JSON.stringify(reply));
  });
});

beforeAll(async () => {
  delete process.env.AWS_PROFILE;
  Object.assign(process.env, {
    AWS_ACCESS_KEY_ID: "AKIDTEST",
    AWS_SECRET_ACCESS_KEY: "secret",
    AWS_EC2_METADATA_DISABLED: "true",
  });
  await once(kms.listen(0, "127.0.0.1"), "listening");
});
afterAll(() => kms.close().closeAllConnections());

function replica() {
  const key = kmsKey(
    ARN,
    { AWS_ENDPOINT_URL_KMS: `http://127.0.0.1:${(kms.address() as AddressInfo).port}` },
    systemClock,
  );
  return new Envelopes(() => [key]);
}

test("KMS wraps a data key, and a replica that has opened a value once no longer needs it", async () => {
  const sealed = await replica().seal(new Secret("sk-planted"), ["team"]);
  expect([...blobs.values()].map(({ Plaintext }) => atob(Plaintext).length)).toEqual([32]);
  const running = replica();
  expect((await running.unseal(sealed, ["team"])).reveal()).toBe("sk-planted");
  disabled = true;
  expect((await running.unseal(sealed, ["team"])).reveal()).toBe("sk-planted");
  await expect(replica().unseal(sealed, ["team"])).rejects.toThrow("KMS answered 400 to Decrypt (DisabledException)");
});

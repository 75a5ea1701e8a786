/** AWS KMS, of which two actions are needed: too few to be worth its SDK. */
import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { Hash } from "@smithy/hash-node";
import { SignatureV4 } from "@smithy/signature-v4";
import { z } from "zod";
import { type Clock, within } from "../base/clock.ts";
import { messageOf, UserError } from "../base/errors.ts";
import type { WrappingKey } from "./envelope.ts";
import { requestJson } from "./json-request.ts";

const SIGNING_LIMIT_MS = 10_000;
/** Shows in CloudTrail, and a key's policy can require it. */
const CONTEXT = { service: "sluice" };

const answer = z.object({ CiphertextBlob: z.string(), Plaintext: z.string(), __type: z.string() }).partial();

export function kmsKey(arn: string, env: NodeJS.ProcessEnv, clock: Clock): WrappingKey {
  const [, partition, , region = ""] = arn.split(":");
  const standard = `https://kms.${region}.amazonaws.com${partition === "aws-cn" ? ".cn" : ""}`;
  const url = new URL(env.AWS_ENDPOINT_URL_KMS || env.AWS_ENDPOINT_URL || standard);
  const credentials = defaultProvider({ clientConfig: { region } });
  const signer = new SignatureV4({ credentials, region, service: "kms", sha256: Hash.bind(null, "sha256") });

  async function call(action: string, given: object, wanted: "CiphertextBlob" | "Plaintext"): Promise<Buffer> {
    const body = JSON.stringify({ KeyId: arn, EncryptionContext: CONTEXT, ...given });
    const unsigned = {
      host: url.host,
      "content-type": "application/x-amz-json-1.1",
      "x-amz-target": `TrentService.${action}`,
    };
    const signing = signer.sign(
      { method: "POST", protocol: url.protocol, hostname: url.hostname, path: url.pathname, headers: unsigned, body },
      { signingDate: new Date(clock.now()) },
    );
    const { headers } = await within(clock, SIGNING_LIMIT_MS, "The credential chain", signing).catch((error) => {
      throw new UserError(`there are no AWS credentials for KMS: ${messageOf(error)}`);
    });
    const { status, json } = await requestJson(url.href, { headers, body });
    const { [wanted]: result, __type: problem = "no reason given" } = answer.safeParse(json).data ?? {};
    if (status !== 200 || !result)
      throw new UserError(`KMS answered ${status} to ${action} (${problem.slice(0, 100)})`);
    return Buffer.from(result, "base64");
  }

  return {
    id: `awsKms:${arn}`,
    wrap: (dataKey) => call("Encrypt", { Plaintext: dataKey.toString("base64") }, "CiphertextBlob"),
    unwrap: (wrapped) => call("Decrypt", { CiphertextBlob: wrapped.toString("base64") }, "Plaintext"),
  };
}

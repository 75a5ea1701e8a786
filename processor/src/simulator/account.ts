import { createHmac } from "node:crypto";
import { BoundedMap } from "../base/bounded-map.ts";

export interface AccountOptions {
  /** The API keys and bearer tokens that are accepted. With no credentials at all, any request is. */
  readonly keys?: readonly string[];
  /** Secret access keys by access key id, for checking SigV4 signatures. */
  readonly awsKeys?: Readonly<Record<string, string>>;
  /** The models that exist. By default, all do. */
  readonly models?: readonly string[];
  /** Accepts fields and beta flags that it does not know, as a newer API or a compatible server would. */
  readonly allowUnknownFields?: boolean;
  /** Accepts signatures and response ids that it did not issue, for replaying recorded requests. */
  readonly allowForeignState?: boolean;
}

interface StoredResponse {
  readonly output: readonly { readonly call_id?: string }[];
}

const MAX_STORED_REPLIES = 10_000;

/** One simulator is one account: its credentials, and the state that only it can read. */
export class Account {
  readonly options: AccountOptions;
  readonly name: string;
  readonly responses = new BoundedMap<string, StoredResponse>(MAX_STORED_REPLIES);
  /** The tool calls of each message that a thread can continue from. */
  readonly threads = new BoundedMap<string, readonly { id: string; name: string }[]>(MAX_STORED_REPLIES);

  constructor(name: string, options: AccountOptions) {
    this.name = name;
    this.options = options;
  }

  acceptsKey(key: string | undefined): boolean {
    const { keys, awsKeys } = this.options;
    return keys || awsKeys ? key !== undefined && (keys ?? []).includes(key) : true;
  }

  sign(vendor: string, subject: string): string {
    return createHmac("sha512", `${this.name}/${vendor}`).update(subject).digest("base64");
  }

  /** Bytes are compared, since Google's clients may send them back in the URL-safe alphabet. */
  hasSigned(vendor: string, subject: string, signature: string): boolean {
    if (this.options.allowForeignState) return true;
    return signature.replaceAll("-", "+").replaceAll("_", "/") === this.sign(vendor, subject);
  }
}

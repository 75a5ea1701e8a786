/** A team's prompts, as every worker holds them in memory. */
import { hash } from "node:crypto";
import { suggest } from "../base/near-miss.ts";
import { Refusal } from "../canonical/failure.ts";
import type { Template } from "./template.ts";

export const PROMPT = "prompt";
export const PROMPT_VERSION = "prompt-version";
/** What a call gets if it names no label or version. A prompt's first version starts out with it. */
export const DEFAULT_LABEL = "production";
export const LATEST = "latest";

export interface Share {
  readonly version: number;
  readonly weight: number;
}

/** The record of the kind `PROMPT`: all that can change. */
export interface Prompt {
  readonly team: string;
  readonly name: string;
  /** Versions count from one, without gaps. */
  readonly latest: number;
  readonly labels: Readonly<Record<string, readonly Share[]>>;
}

/** The record of the kind `PROMPT_VERSION`. It never changes. */
export interface PromptVersion extends Template {
  readonly version: number;
  readonly note: string;
  readonly createdBy: string;
  readonly createdAtMs: number;
}

export interface Records {
  get<Body>(kind: string, id: string): Body | undefined;
}

export const promptId = (team: string, name: string): string => `${team}/${name}`;
export const versionId = (team: string, name: string, version: number): string => `${team}/${name}@${version}`;

export interface Reference {
  readonly name: string;
  /** A label, or a version's number. */
  readonly selector: string;
}

/** `identity` is asked only where a label is split. Throws a `Refusal`. */
export function findVersion(
  records: Records,
  team: string,
  { name, selector }: Reference,
  identity: () => string | undefined,
): PromptVersion {
  const prompt = records.get<Prompt>(PROMPT, promptId(team, name));
  if (!prompt) throw notFound(`The team "${team}" has no prompt "${name}".`);
  const shares = Object.hasOwn(prompt.labels, selector) ? prompt.labels[selector] : undefined;
  const fixed = selector === LATEST ? prompt.latest : Number(/^\d+$/.exec(selector)?.[0]);
  const number = shares ? chooseShare(shares, promptId(team, name), identity) : fixed;
  const version = records.get<PromptVersion>(PROMPT_VERSION, versionId(team, name, number));
  if (version) return version;
  throw notFound(
    Number.isNaN(number)
      ? `The prompt "${name}" has no label "${selector}". ${suggest(selector, [...Object.keys(prompt.labels), LATEST])}`
      : `The prompt "${name}" has no version ${selector}. Its latest is ${prompt.latest}.`,
  );
}

/**
 * Each version draws a lot for the identity, and the best weighted lot wins. That needs no state, and when one
 * version's weight grows, callers only ever move to it.
 */
function chooseShare(shares: readonly Share[], salt: string, identity: () => string | undefined): number {
  if (shares.length === 1) return shares[0]?.version ?? 0;
  const who = identity() ?? crypto.randomUUID();
  const lots = shares.map(({ version, weight }) => {
    const draw = (hash("sha256", `${salt}@${version}\n${who}`, "buffer").readUIntBE(0, 6) + 0.5) / 2 ** 48;
    return { version, score: weight / -Math.log(draw) };
  });
  return lots.reduce((best, lot) => (lot.score > best.score ? lot : best)).version;
}

function notFound(message: string): Refusal {
  return new Refusal("not-found", message, { code: "prompt_not_found", param: "x-gateway.prompt" });
}

/** The rules for what may be put into the registry. Each throws a `UserError`. */
import { UserError } from "../base/errors.ts";
import { name as nameSchema } from "../config/values.ts";
import { DEFAULT_LABEL, LATEST, type Prompt, type Share } from "./registry.ts";
import { type Template, variablesOf } from "./template.ts";

/** Every worker holds every version in memory. */
const MAX_TEMPLATE_BYTES = 256 * 1024;
const MAX_VERSIONS = 1000;
export const MAX_PROMPTS_PER_TEAM = 1000;
const MAX_LABELS = 32;
const MAX_SHARES = 10;

export function checkName(name: string): void {
  const complaint = nameSchema.safeParse(name).error?.issues[0]?.message;
  if (complaint) throw new UserError(`name ${complaint}.`);
}

export function checkTemplate(template: Template): void {
  const { system, turns, defaults } = template;
  if (!system?.trim() && turns.length === 0) throw new UserError("A template needs a system text or a message.");
  const blank = turns.findIndex(({ text }) => text.trim() === "");
  if (blank >= 0) throw new UserError(`messages[${blank}].content is empty.`);
  const bytes = Buffer.byteLength(JSON.stringify(template));
  if (bytes > MAX_TEMPLATE_BYTES)
    throw new UserError(`The template has ${bytes} bytes, of at most ${MAX_TEMPLATE_BYTES}.`);
  const variables = variablesOf(template);
  const unused = Object.keys(defaults).find((name) => !variables.includes(name));
  if (unused !== undefined) throw new UserError(`defaults has "${unused}", but no text has {{${unused}}}.`);
}

export function withNextVersion(prompt: Prompt, labels: readonly string[]): Prompt {
  if (prompt.latest >= MAX_VERSIONS)
    throw new UserError(`A prompt has at most ${MAX_VERSIONS} versions. Use a new name.`);
  const version = prompt.latest + 1;
  const pointing = version === 1 ? [DEFAULT_LABEL, ...labels] : labels;
  return pointing.reduce((next, label) => withLabel(next, label, [{ version, weight: 1 }]), {
    ...prompt,
    latest: version,
  });
}

/** No shares remove the label. */
export function withLabel(prompt: Prompt, label: string, shares: readonly Share[]): Prompt {
  if (!/^[A-Za-z][\w.-]{0,63}$/.test(label) || label === LATEST) {
    throw new UserError(
      `A label is a letter and up to 63 letters, digits, dots, hyphens and underscores, but not "${LATEST}".`,
    );
  }
  if (shares.length > MAX_SHARES) throw new UserError(`A label is split among at most ${MAX_SHARES} versions.`);
  for (const [index, { version, weight }] of shares.entries()) {
    if (version < 1 || version > prompt.latest) {
      throw new UserError(`"${prompt.name}" has no version ${version}. Its latest is ${prompt.latest}.`);
    }
    if (shares.findIndex((it) => it.version === version) < index)
      throw new UserError(`Version ${version} is named twice.`);
    if (weight < 1 && shares.length > 1) throw new UserError(`Version ${version} needs a weight above zero.`);
  }
  const others = Object.entries(prompt.labels).filter(([name]) => name !== label);
  if (others.length >= MAX_LABELS) throw new UserError(`A prompt has at most ${MAX_LABELS} labels.`);
  const plain = shares.map(({ version, weight }) => ({ version, weight: weight || 1 }));
  return { ...prompt, labels: Object.fromEntries(shares.length > 0 ? [...others, [label, plain]] : others) };
}

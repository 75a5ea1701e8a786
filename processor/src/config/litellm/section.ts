/** Reads LiteLLM's settings leniently, and remembers which were read, so that none is lost without a word. */
import { UserError } from "../../base/errors.ts";

/** What could not be carried as it was, and what to do. It names settings, and never quotes a value that may be secret. */
export interface Note {
  readonly setting: string;
  readonly advice: string;
}

/** What the sections of one import share. */
export interface Reading {
  readonly notes: Note[];
  /** Without it, nothing is a reference to a variable. */
  readonly env: NodeJS.ProcessEnv | undefined;
  /** The file's own `environment_variables`, which win over the environment. */
  readonly variables: Readonly<Record<string, unknown>>;
  /** The secrets that the file spells out. */
  readonly literals: Set<string>;
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** LiteLLM does not expand `${NAME}`, but many run their file through envsubst first. */
function variableIn(text: string): string | undefined {
  const [, own, shell] = /^(?:os\.environ\/(.+)|\$\{(\w+)\})$/.exec(text) ?? [];
  return own ?? shell;
}

function isBlank(value: unknown): boolean {
  if (isMapping(value)) return Object.keys(value).length === 0;
  return value === undefined || value === null || value === "" || (Array.isArray(value) && value.length === 0);
}

export class Section {
  readonly path: string;
  readonly reading: Reading;
  readonly #values: Readonly<Record<string, unknown>>;
  readonly #read = new Set<string>();

  constructor(value: unknown, path: string, reading: Reading) {
    if (!isBlank(value) && !isMapping(value)) throw new UserError(`${path} must be a mapping of names to values.`);
    this.#values = isMapping(value) ? value : {};
    this.path = path;
    this.reading = reading;
  }

  keys(): string[] {
    return Object.keys(this.#values);
  }

  has(key: string): boolean {
    return Object.hasOwn(this.#values, key) && !isBlank(this.#values[key]);
  }

  raw(key: string): unknown {
    this.#read.add(key);
    return this.has(key) ? this.#values[key] : undefined;
  }

  section(key: string): Section {
    return new Section(this.raw(key), this.#pathTo(key), this.reading);
  }

  sections(key: string): Section[] {
    return [this.raw(key) ?? []]
      .flat()
      .map((item, index) => new Section(item, `${this.#pathTo(key)}[${index}]`, this.reading));
  }

  names(key: string): string[] {
    return [this.raw(key) ?? []].flat().flatMap((item) => scalarText(item) ?? []);
  }

  /** For what is no secret: a variable's value is looked up now. `usual` is where LiteLLM looks when it is left out. */
  text(key: string, ...usual: string[]): string | undefined {
    const written = this.#written(key);
    if (written === undefined) return usual.map((name) => this.#valueOf(name)).find(Boolean);
    const variable = this.reading.env && variableIn(written);
    const value = variable === undefined ? written : this.#valueOf(variable);
    if (variable !== undefined && !value) {
      throw new UserError(`${this.#pathTo(key)} needs ${variable}, which is not set here. Set it, and import again.`);
    }
    return value;
  }

  /** As a reference. The environment is never read. */
  secret(key: string, usual?: string): string | undefined {
    const written = this.#written(key) ?? (usual && `os.environ/${usual}`);
    if (written === undefined) return undefined;
    const variable = variableIn(written);
    const value = variable === undefined ? written : (scalarText(this.reading.variables[variable]) ?? written);
    const outside = variableIn(value);
    if (outside !== undefined) return `env:${outside}`;
    this.reading.literals.add(value);
    return value;
  }

  number(key: string): number | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    const value = Number(text.replaceAll("_", ""));
    if (Number.isFinite(value)) return value;
    throw new UserError(`${this.#pathTo(key)} must be a number.`);
  }

  /** LiteLLM reads YAML 1.1, in which `yes` and `on` are true. */
  flag(key: string): boolean {
    return /^(true|yes|on|1)$/i.test(this.text(key) ?? "");
  }

  note(key: string, advice: string): void {
    this.#read.add(key);
    this.reading.notes.push({ setting: this.#pathTo(key), advice });
  }

  noteUnread(adviceFor: (key: string) => string): void {
    for (const key of this.keys()) if (this.has(key) && !this.#read.has(key)) this.note(key, adviceFor(key));
  }

  #written(key: string): string | undefined {
    const value = this.raw(key);
    const text = scalarText(value);
    if (value !== undefined && text === undefined) throw new UserError(`${this.#pathTo(key)} must be a single value.`);
    return text || undefined;
  }

  #valueOf(variable: string): string | undefined {
    const own = scalarText(this.reading.variables[variable]);
    const outside = own === undefined ? variable : variableIn(own);
    return outside === undefined ? own : this.reading.env?.[outside];
  }

  #pathTo(key: string): string {
    return [this.path, key].filter(Boolean).join(".");
  }
}

function scalarText(value: unknown): string | undefined {
  if (typeof value === "string") return value.trim();
  return typeof value === "number" || typeof value === "boolean" ? String(value) : undefined;
}

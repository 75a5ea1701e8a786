/** Where in the config a value is, such as `["models", "fast", "targets", 0]`. */
export type ConfigPath = readonly (string | number)[];

export interface Mistake {
  readonly path: ConfigPath;
  /** What is wrong, and what to do. It never holds a secret. */
  readonly message: string;
  /** The key is at fault, not its value. */
  readonly atKey?: boolean;
}

export function formatPath(path: ConfigPath): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index > 0 ? `.${step}` : step)).join("");
}

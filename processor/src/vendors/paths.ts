import { Refusal } from "../canonical/failure.ts";

/** A model's name as one segment of a path. Behind a pattern the caller chooses it, so it must stay one segment. */
export function segment(model: string): string {
  if (model === "." || model === ".." || !model.isWellFormed()) {
    throw new Refusal("invalid-request", "model is not a name that a provider can have", { param: "model" });
  }
  return encodeURIComponent(model);
}

/** For vendors whose own SDKs take a bare host, while OpenAI's take the path too. */
export function orPath(usual: string): (written: string) => string {
  return (written) => written || usual;
}

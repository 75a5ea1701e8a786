import type { Snapshot } from "../config/snapshot.ts";
import type { Choice, Plan, RouteRequest } from "../routing/contract.ts";
import type { Health } from "../routing/health.ts";
import { planRoute } from "../routing/plan.ts";

/** Plans one call under the conditions of the moment. */
export class Planner {
  readonly #snapshot: Snapshot;
  readonly #health: Health;
  readonly #request: RouteRequest;

  constructor(snapshot: Snapshot, health: Health, request: RouteRequest) {
    this.#snapshot = snapshot;
    this.#health = health;
    this.#request = request;
  }

  plan(choice: Choice): Plan {
    return planRoute(this.#snapshot, choice, this.#request, this.#health.conditions(this.#snapshot.settings.routing));
  }

  /** For the model that a spent budget names. Every filter applies, though the app need not be able to call it by name. */
  planDowngrade(name: string): Plan | undefined {
    // Another model's vectors cannot be compared with the caller's others, nor share a batch with cached ones.
    if (this.#request.operation === "embed") return undefined;
    const model = this.#snapshot.model(name);
    return model && !model.settings.disabled ? this.plan({ model }) : undefined;
  }
}

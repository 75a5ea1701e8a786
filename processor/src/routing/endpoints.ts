import { BoundedMap } from "../base/bounded-map.ts";
import type { Endpoint } from "../wire/http.ts";
import { distance } from "./affinity.ts";

const MAX_ENDPOINTS = 1024;
/** A conversation leaves its endpoint when that has this many times the attempts of the idlest, and a few more. */
const TOLERATED_LOAD = 1.5;
const TOLERATED_EXTRA = 4;

export interface EndpointLoad {
  readonly endpoint: Endpoint;
  inFlight: number;
  avoidedUntilMs: number;
}

/** Chooses among the addresses of one self-hosted provider. */
export class Endpoints {
  readonly #loads = new BoundedMap<string, EndpointLoad>(MAX_ENDPOINTS);

  /** The conversation's own endpoint, whose prefix cache is warm, unless it is failing or much busier than another. */
  choose(endpoints: readonly Endpoint[], conversation: number, nowMs: number): EndpointLoad | undefined {
    const all = endpoints.map((endpoint) => this.#loadOf(endpoint));
    const well = all.filter(({ avoidedUntilMs }) => avoidedUntilMs <= nowMs);
    if (well.length === 0) return all.sort((a, b) => a.avoidedUntilMs - b.avoidedUntilMs)[0];
    const tolerated = Math.min(...well.map(({ inFlight }) => inFlight)) * TOLERATED_LOAD + TOLERATED_EXTRA;
    return well
      .filter(({ inFlight }) => inFlight <= tolerated)
      .sort((a, b) => distance(conversation, a.endpoint.cluster) - distance(conversation, b.endpoint.cluster))[0];
  }

  anyWell(endpoints: readonly Endpoint[], nowMs: number): boolean {
    return endpoints.some((endpoint) => this.#loadOf(endpoint).avoidedUntilMs <= nowMs);
  }

  #loadOf(endpoint: Endpoint): EndpointLoad {
    let load = this.#loads.get(endpoint.cluster);
    if (!load) {
      load = { endpoint, inFlight: 0, avoidedUntilMs: -Infinity };
      this.#loads.set(endpoint.cluster, load);
    }
    return load;
  }
}

import type { Tariff } from "../pricing/contract.ts";
import type { Account, Destination } from "../vendors/contract.ts";
import type { AppSettings, ModelSettings, ProviderSettings, Settings, TargetSettings, TeamSettings } from "./schema.ts";

/** The configuration with every name and secret resolved. It never changes; a call keeps the one it started with. */
export interface Snapshot {
  readonly version: string;
  readonly settings: Settings;
  readonly providers: ReadonlyMap<string, Provider>;
  readonly teams: ReadonlyMap<string, Team>;
  /** By the SHA-256 of the key, in hex. */
  readonly keys: ReadonlyMap<string, Key>;
  /** The model of that name, or else the first whose pattern matches. */
  model(name: string): Model | undefined;
}

export interface Provider {
  readonly name: string;
  readonly settings: ProviderSettings;
  readonly account: Account;
}

export interface Target extends Destination {
  /** `provider/model`. Behind a pattern the caller chooses the second half, so whatever is kept by id needs a cap. */
  readonly id: string;
  readonly provider: Provider;
  readonly settings: TargetSettings;
  readonly tariff: Tariff;
}

export interface Model {
  /** As the caller names it. */
  readonly name: string;
  /** As the config names it: the same, or a pattern. */
  readonly alias: string;
  readonly settings: ModelSettings;
  readonly targets: readonly Target[];
}

export interface Team {
  readonly name: string;
  readonly settings: TeamSettings;
  readonly apps: ReadonlyMap<string, App>;
}

export interface App {
  readonly name: string;
  readonly team: Team;
  readonly settings: AppSettings;
}

export interface Key {
  /** The start of the hash: safe to show, and the same on every replica. */
  readonly id: string;
  readonly app: App;
}

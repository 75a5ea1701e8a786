import type { Capabilities } from "../canonical/capabilities.ts";
import type { DialectName } from "../canonical/dialect-name.ts";
import type { EmbeddingFormat } from "../dialects/embeddings/contract.ts";
import type { Quirks } from "../dialects/target.ts";
import type { HeaderMap } from "../wire/http.ts";
import type { Auth } from "./auth/credential.ts";

/** The settings of one account that shape its requests. */
export interface Site {
  readonly region?: string;
  readonly project?: string;
  readonly apiVersion?: string;
  readonly betas?: readonly string[];
}

/** One model at one account. */
export interface Placement extends Site {
  readonly model: string;
  /** The public name of the model, where `model` is an opaque one. Otherwise the same. */
  readonly baseModel: string;
}

/** Where a vendor serves a dialect, and how it differs there. Paths are below the base URL. */
export interface Surface {
  path(at: Placement, stream: boolean): string;
  /** Absent: tokens are estimated. */
  readonly count?: {
    path(at: Placement): string;
    /** For a vendor that wants another body than the dialect's owner. */
    reshape?(body: readonly Buffer[]): readonly Buffer[];
    /** So many of its models cannot count that only a client of this dialect, which expects that, is sent here. */
    readonly sameDialectOnly?: boolean;
  };
  quirks?(at: Placement): Quirks;
  /** What is known of its models here, unless the target says otherwise. */
  capabilities?(at: Placement): Partial<Capabilities>;
  /** Which of the vendor's models it is for. Default: all. */
  serves?(at: Placement): boolean;
  /** Only some servers of this kind have it, so it is used only where a target names the dialect. */
  readonly optIn?: boolean;
}

export const VENDOR_SETTINGS = ["endpoints", "project", "apiVersion", "profile", "credentials", "betas"] as const;
export type VendorSetting = (typeof VENDOR_SETTINGS)[number];

/** A kind of service, as its difference from the dialects that it speaks. Shared code never asks for its name. */
export interface Vendor {
  /** Absent: every provider must give one. */
  readonly baseUrl?: string | ((site: Site) => string);
  /** Turns the path of a base URL as people write it, without its last slash, into the one that paths go below. */
  basePath?(written: string): string;
  readonly auth: Auth;
  headers?(site: Site): HeaderMap;
  /** Of the settings that only some vendors have, those that this one has. */
  readonly takes?: readonly VendorSetting[];
  readonly needs?: readonly ("apiKey" | "region" | "project")[];
  /** The first that serves a model is the vendor's own for it. */
  readonly dialects: Readonly<Partial<Record<DialectName, Surface>>>;
  embeddings?(at: Placement): { readonly format: EmbeddingFormat; readonly path: string } | undefined;
  /** Where it serves one of OpenAI's other paths, such as `/audio/speech`. Absent if it has none of them. */
  otherPath?(this: void, path: string, at: Site & { readonly model?: string }): string;
  /** It has files and batches at this dialect's own paths, and not at OpenAI's. */
  readonly filesDialect?: DialectName;
  readonly keepsConversations?: boolean;
  /** For running with no config file: where its key usually is, and the model names that are its own. */
  readonly discovery?: {
    readonly keyVariables: readonly string[];
    readonly modelPatterns: readonly string[];
    readonly exampleModel: string;
  };
}

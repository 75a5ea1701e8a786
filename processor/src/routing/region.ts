import type { Target } from "../config/snapshot.ts";

/** A cross-region inference profile, alone or in an ARN, runs anywhere in its geography whichever region is called. */
const PROFILE = /(?:^|\/)(global|us-gov|us|eu|ca|apac|jp|au)\./;
const AREAS: Readonly<Record<string, string>> = { apac: "ap", jp: "ap-northeast", au: "ap-southeast" };

/** Where a target processes data: one region, an area such as `eu-*`, `global`, or undefined if that is not known. */
export function regionOf(target: Target): string | undefined {
  if (target.settings.region) return target.settings.region;
  const { region } = target.provider.settings;
  const geography = PROFILE.exec(target.model)?.[1];
  if (!geography) return region;
  const area = `${AREAS[geography] ?? geography}-`;
  return region?.startsWith(area) ? `${area}*` : "global";
}

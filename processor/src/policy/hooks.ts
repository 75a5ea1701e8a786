/** Turns settings into hooks, once for each configuration. */
import type { Clock } from "../base/clock.ts";
import { matchesPattern } from "../base/pattern.ts";
import type { Settings } from "../config/schema.ts";
import type { ResolveSecret } from "../config/secrets.ts";
import type { HookSettings } from "../config/sections/policy.ts";
import { denyList } from "./detectors/deny.ts";
import type { Detector, Finding } from "./detectors/detector.ts";
import { builtIn } from "./detectors/index.ts";
import type { Check, Hook } from "./hook.ts";
import { httpCheck } from "./http-check.ts";
import { moderationCheck } from "./moderation-check.ts";
import type { NameFinder } from "./names/finder.ts";
import { scan } from "./scanner.ts";

export interface HookParts {
  readonly secret: ResolveSecret;
  readonly clock: Clock;
  /** Present if a hook detects names. */
  readonly names: NameFinder | undefined;
}

export function buildHooks({ hooks }: Settings["policy"], parts: HookParts): ReadonlyMap<string, Hook> {
  return new Map(Object.entries(hooks).map(([name, settings]) => [name, buildHook(name, settings, parts)]));
}

function buildHook(name: string, settings: HookSettings, { secret, clock, names }: HookParts): Hook {
  const { detect = [], deny, http, moderation } = settings;
  const exceptions = settings.except.map((pattern) => pattern.toLowerCase());
  const counting = (findings: readonly Finding[], text: string): Finding[] =>
    findings.filter(
      ({ start, end }) => !exceptions.some((it) => matchesPattern(it, text.slice(start, end).toLowerCase())),
    );

  if (moderation) return { name, settings, check: moderationCheck(moderation) };
  if (http) {
    const ask = httpCheck(
      name,
      { url: secret(http.url), secret: http.secret ? secret(http.secret) : undefined },
      clock,
    );
    const check: Check = async (passages, inquiry) =>
      (await ask(passages, inquiry)).map((findings, index) => counting(findings, passages[index]?.text ?? ""));
    return { name, settings, check };
  }

  const patterns = deny ? denyList(deny.words, deny.patterns) : builtIn(detect);
  const detector: Detector = { reach: patterns.reach, find: (text) => counting(patterns.find(text), text) };
  const model = detect.includes("name") ? names : undefined;
  const check: Check = async (passages, { pace }) => {
    const found: Finding[][] = [];
    for (const { text } of passages) {
      const matched = await scan(detector, text, pace);
      found.push(model ? matched.concat(counting(await model.find(text, pace), text)) : matched);
    }
    return found;
  };
  return { name, settings, check, detector: model ? undefined : detector };
}

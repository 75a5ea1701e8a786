import { type Clock, within } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { disjoint } from "../detectors/detector.ts";
import { personalData } from "../detectors/index.ts";
import type { Hook, Inquiry } from "../hook.ts";
import { Pace } from "../pace.ts";
import { mask, replacing } from "../replace.ts";
import { scan } from "../scanner.ts";
import type { Excerpt, KeptText, Payload } from "./payload.ts";

export interface Draft extends Omit<Payload, "request" | "answer" | "truncated"> {
  readonly request: Excerpt;
  readonly answer: Excerpt;
}

export interface WriterParts {
  readonly clock: Clock;
  readonly log: Log;
  keepPayload(this: void, payload: Payload): Promise<void>;
}

const MAX_UNDER_WAY = 100;
const TIME_LIMIT_MS = 30_000;
const DRAIN_LIMIT_MS = 2000;

/** Masks payloads and hands them on. No call waits for it, and what cannot be masked or stored is dropped. */
export class PayloadWriter {
  readonly #parts: WriterParts;
  readonly #underWay = new Set<Promise<void>>();
  #dropped = 0;

  constructor(parts: WriterParts) {
    this.#parts = parts;
  }

  /** Besides every built-in pattern, it masks what the app's own deny lists and names find, whatever their action. */
  write(draft: Draft, hooks: readonly Hook[], { subject, dataClass }: Pick<Inquiry, "subject" | "dataClass">): void {
    if (this.#underWay.size >= MAX_UNDER_WAY) return this.#drop(`${MAX_UNDER_WAY} are waiting to be stored`);
    const { clock, log, keepPayload } = this.#parts;
    const inquiry = { subject, dataClass, phase: "input", pace: new Pace(clock) } as const;
    const own = hooks.filter(({ settings }) => settings.deny ?? settings.detect?.includes("name"));
    const store = async (): Promise<void> => {
      const request = await masked(draft.request, own, inquiry);
      const answer = await masked(draft.answer, own, inquiry);
      await keepPayload({ ...draft, request, answer, truncated: draft.request.truncated || draft.answer.truncated });
      if (this.#dropped > 0) log.info({ dropped: this.#dropped }, "payloads are being logged again");
      this.#dropped = 0;
    };
    const work = within(clock, TIME_LIMIT_MS, "storing one", store())
      .catch((error: unknown) => {
        inquiry.pace.stop();
        this.#drop(messageOf(error));
      })
      .finally(() => this.#underWay.delete(work));
    this.#underWay.add(work);
  }

  async drain(): Promise<void> {
    await within(this.#parts.clock, DRAIN_LIMIT_MS, "storing the last", Promise.all(this.#underWay)).catch((error) =>
      this.#drop(messageOf(error)),
    );
  }

  #drop(cause: string): void {
    if (this.#dropped++ === 0) this.#parts.log.warn({ cause }, "payloads are being dropped");
  }
}

async function masked({ passages }: Excerpt, hooks: readonly Hook[], inquiry: Inquiry): Promise<KeptText[]> {
  const { pace } = inquiry;
  const kept: KeptText[] = [];
  for (const passage of passages) {
    let findings = await scan(personalData, passage.text, pace);
    for (const { check } of hooks) findings = findings.concat(...(await check([passage], inquiry)));
    const text = await pace.run(replacing(passage, disjoint(findings), mask));
    kept.push({ source: passage.source, path: passage.path, text: text.toWellFormed() });
  }
  return kept;
}

/** What happens to an answer on its way to the client: the hooks that enforce, then the return of redacted values. */
import type { StreamEvent } from "../canonical/events.ts";
import { Refusal } from "../canonical/failure.ts";
import type { Passage } from "../dialects/texts-passage.ts";
import { AnswerEditor, type Editing, type Flow } from "./answer-editor.ts";
import { editWhole, gather, isUnreadable, passageOf, textOf } from "./answer-texts.ts";
import type { Detector } from "./detectors/detector.ts";
import { enforces, type Hook } from "./hook.ts";
import { type Placeholders, Restorer } from "./placeholders.ts";
import { mask, replaced } from "./replace.ts";
import { Scanner } from "./scanner.ts";
import type { Screening } from "./screening.ts";

const MAX_HELD_LENGTH = 32 * 1024 * 1024;
const MAX_HELD_EVENTS = 100_000;

export class AnswerPolicy {
  /** False if the answer is only read, and so can go to the client in the provider's own bytes. */
  readonly edits: boolean;
  readonly #screening: Screening;
  readonly #hooks: readonly Hook[];
  readonly #enforcing: readonly Hook[];
  readonly #editors: readonly AnswerEditor[];
  readonly #restorer: AnswerEditor | undefined;
  /** The answer so far, where a hook must have all of it before the client has any. */
  readonly #held: StreamEvent[] | undefined;
  /** The answer as the hooks left it, with its placeholders. */
  readonly #passed: StreamEvent[] = [];
  #length = 0;

  constructor(screening: Screening, hooks: readonly Hook[], isStream: boolean) {
    const { placeholders } = screening;
    const enforcing = hooks.filter(enforces);
    const flowing = enforcing.flatMap((hook) => (hook.detector ? [enforcement(hook, hook.detector, screening)] : []));
    this.#screening = screening;
    this.#hooks = hooks;
    this.#enforcing = enforcing;
    this.#held = isStream && flowing.length === enforcing.length ? undefined : [];
    this.#editors = this.#held ? [] : flowing.map((editing) => new AnswerEditor(editing));
    this.#restorer = placeholders.isEmpty ? undefined : new AnswerEditor(restoration(placeholders));
    this.edits = enforcing.length > 0 || !placeholders.isEmpty;
  }

  /** The events that the client may have now. Throws a `Refusal`. */
  pass(events: readonly StreamEvent[]): readonly StreamEvent[] {
    for (const event of events) {
      this.#length += event.type === "media" ? event.base64.length : textOf(event).length;
      if (isUnreadable(event)) {
        this.#screening.meetUnreadable(this.#hooks, "output", "the answer's image, sound or function_call");
      }
      if (this.#held) gather(this.#held, event);
    }
    if (this.#length > MAX_HELD_LENGTH || (this.#held ?? this.#passed).length > MAX_HELD_EVENTS) {
      throw new Refusal("malformed", "The answer is too long for the gateway's policy to check.", { final: true });
    }
    return this.#held ? [] : this.#release(this.#editors.reduce((rest, editor) => editor.pass(rest), events));
  }

  /** Takes the last events, and gives all that the client still lacks. Rejects with a `Refusal`. */
  async end(events: readonly StreamEvent[]): Promise<readonly StreamEvent[]> {
    const flowed = this.pass(events);
    if (!this.#held) return flowed;
    return this.#release(await editWhole(this.#held, (it) => this.#screening.run(this.#enforcing, "output", it)));
  }

  /** Runs the hooks that only log, for which no client waits, and gives the texts that they read. It never rejects. */
  async review(): Promise<Passage[]> {
    const passages = this.#passed.map(passageOf).filter(({ text }) => text !== "");
    for (const hook of this.#hooks.filter((each) => !enforces(each))) {
      // A failure is on record, and there is nothing left to refuse.
      await this.#screening.run([hook], "output", passages).catch(() => {});
    }
    return passages;
  }

  #release(events: readonly StreamEvent[]): readonly StreamEvent[] {
    for (const event of events) if (event.type !== "media") gather(this.#passed, event);
    return this.#restorer?.pass(events) ?? events;
  }
}

function enforcement(hook: Hook, detector: Detector, screening: Screening): Editing {
  const flow = (isJson?: boolean): Flow => {
    const scanner = new Scanner(detector);
    return (piece, isLast) => {
      const { text, findings } = scanner.push(piece, isLast);
      screening.report(hook, "output", findings);
      return replaced({ text, isJson }, findings, mask);
    };
  };
  return { flow: () => flow(), whole: ({ text, isJson }) => flow(isJson)(text, true) };
}

function restoration(placeholders: Placeholders): Editing {
  return {
    flow(type) {
      // Clients send reasoning back as they got it, signed. With values in it, those would reach the provider.
      if (type === "reasoning") return (piece) => piece;
      const restorer = new Restorer(placeholders);
      return (piece, isLast) => restorer.push(piece, isLast);
    },
    whole: ({ text }) => placeholders.restore(text, true),
  };
}

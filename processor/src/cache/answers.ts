/** Finds the stored answer to a conversation: to this very request, or else to one whose question means the same. */
import type { ClientRequest, Frame } from "../dialects/contract.ts";
import type { WholeAnswer } from "../vendors/contract.ts";
import { bodyDigest, digestOf } from "./digest.ts";
import type { Hit, Keeper, Miss, Source, Visit } from "./lookup.ts";
import { isBoundToForm, type Recorded, Recording, replay } from "./recording.ts";
import { type Question, Similar, type StoredAnswer } from "./semantic.ts";
import type { Lease } from "./shelf.ts";
import type { Slot } from "./slot.ts";

export interface Ways {
  readonly exact: boolean;
  readonly question: Question | undefined;
  /** From `formOf`. */
  readonly form: string;
}

export async function findAnswer(visit: Visit, request: ClientRequest, ways: Ways): Promise<Hit | Miss> {
  const { shelf, refresh } = visit;
  const { form, question } = ways;
  const slot = ways.exact
    ? shelf.slot(digestOf(visit.circumstances, bodyDigest(request), isBoundToForm(request) ? form : ""))
    : undefined;
  const turn = slot && !refresh ? await findInTurn(visit, slot) : undefined;
  if (turn?.stored) return { kind: "exact", source: turn.stored, answer: replay(turn.stored, form, request) };

  const similar = question && (await Similar.to(question, request, visit));
  const near = refresh ? undefined : await similar?.find();
  if (near) {
    turn?.lease?.release();
    return { kind: "semantic", score: near.score, source: near.stored, answer: replay(near.stored, form, request) };
  }
  return { kind: "miss", request, keeper: new AnswerKeeper(visit, form, { slot, similar, lease: turn?.lease }) };
}

/** The answer, or else the lease if this call is the one to make it. */
async function findInTurn(visit: Visit, slot: Slot): Promise<{ stored?: StoredAnswer; lease?: Lease }> {
  const { shelf, callId, allowed, patience } = visit;
  const usable = (value: string | undefined): StoredAnswer | undefined => {
    const stored = slot.open<StoredAnswer>(value);
    return stored && allowed.includes(stored.target) ? stored : undefined;
  };
  const first = await shelf.claimInTurn(slot.key, callId, patience);
  const stored = usable(first.value);
  if (stored || first.value === undefined || first.waited) return { stored, lease: first.lease };

  // The entry is from a target that this call may not use. Those who would replace it take turns under another key.
  const { lease, waited } = await shelf.claimInTurn(`${slot.key}-anew`, callId, patience);
  const replaced = waited ? usable((await shelf.read([slot.key]))[0]) : undefined;
  if (!replaced) return { lease };
  lease?.release();
  return { stored: replaced };
}

interface Places {
  readonly slot: Slot | undefined;
  readonly similar: Similar | undefined;
  readonly lease: Lease | undefined;
}

class AnswerKeeper implements Keeper {
  readonly #visit: Visit;
  readonly #places: Places;
  readonly #recording: Recording;

  constructor(visit: Visit, form: string, places: Places) {
    this.#visit = visit;
    this.#places = places;
    this.#recording = new Recording(form, visit.maxAnswerBytes);
  }

  frames(frames: readonly Frame[]): void {
    this.#recording.add(frames);
  }

  whole(answer: WholeAnswer): WholeAnswer {
    const { events } = answer;
    const reply = answer.reply();
    this.#recording.add([{ events, bytes: reply.body }]);
    return { events, reply: () => reply };
  }

  settle(source: Source | undefined): void {
    const recorded = this.#recording.finish();
    if (source && recorded) this.#store(source, recorded);
    this.#places.lease?.release();
  }

  #store(source: Source, recorded: Recorded): void {
    const { slot, similar } = this.#places;
    const stored = { ...source, ...recorded };
    const items = [slot && { key: slot.key, value: slot.seal(stored) }, similar?.itemFor(stored)];
    void this.#visit.shelf.write(
      items.filter((item) => item !== undefined),
      this.#visit.terms,
      this.#visit.askedAtMs,
    );
  }
}

/** The path of a call, from top to bottom. */
import { newId } from "../base/ids.ts";
import type { DialectName } from "../canonical/dialect-name.ts";
import type { Failure } from "../canonical/failure.ts";
import { type Snapshot, seenBy } from "../config/snapshot.ts";
import { errorReply } from "../dialects/index.ts";
import { type Caller, identify } from "../identity/identify.ts";
import type { Tab } from "../quota/contract.ts";
import { chooseModel } from "../routing/rules.ts";
import { CallBooks } from "./books.ts";
import { consultCache, serveHit } from "./cache.ts";
import { describeCall, factsOfCaller, factsOfRequest, type Origin } from "./describe.ts";
import { Dispatch } from "./dispatch.ts";
import type { Exchange } from "./exchange.ts";
import { readExtras } from "./extras.ts";
import type { Gateway } from "./gateway.ts";
import { KeyedExchange, serveRepeat } from "./idempotency.ts";
import { listModels } from "./list-models.ts";
import { serveObject } from "./pass-through-objects.ts";
import { Planner } from "./planner.ts";
import { isScreened, screen, screenObject } from "./policy.ts";
import { withPrompt } from "./prompt.ts";
import { Reply } from "./reply.ts";
import { type Route, streamWriterFor } from "./routes.ts";
import { towardStoredState } from "./stored-state.ts";
import { failureOf } from "./thrown.ts";

export async function serveCall(gateway: Gateway, exchange: Exchange, route: Route): Promise<void> {
  const snapshot = gateway.snapshot();
  let caller = identify(exchange.head, snapshot);
  if ("kind" in caller) caller = (await gateway.workloads?.()?.identify(exchange, snapshot, caller)) ?? caller;
  if ("kind" in caller) return turnAway(gateway, exchange, route.dialect, caller);
  await serveCaller({ gateway, snapshot, exchange, route, caller });
}

/** Answers a request that belongs to nobody. It is counted, and leaves no record. */
export function turnAway(gateway: Gateway, exchange: Exchange, dialect: DialectName, reason: Failure): void {
  const reply = errorReply(dialect, reason);
  const id = newId(gateway.clock.now());
  gateway.observer.turnedAway(reply.status, id);
  exchange.respond({ ...reply, headers: { ...reply.headers, "x-gateway-request-id": id } });
}

/** A call whose caller is known. */
export interface Arrival {
  readonly gateway: Gateway;
  readonly snapshot: Snapshot;
  readonly exchange: Exchange;
  readonly route: Route;
  readonly caller: Caller;
  /** Set when the gateway makes the call itself. */
  readonly origin?: Origin;
}

/** Answers the call and settles it, once, on every exit. Resolves with its failure, if it failed. */
export async function serveCaller(arrival: Arrival): Promise<Failure | undefined> {
  const { gateway, snapshot, exchange, route, caller, origin } = arrival;
  const { clock, journal, log, observer } = gateway;
  const books = new CallBooks(factsOfCaller(caller, route, snapshot, origin, clock.now()), journal, clock);
  const keyed = KeyedExchange.of(arrival);
  const reply = new Reply(keyed ?? exchange, route.dialect, books, clock);

  const caught = (thrown: unknown): Failure => failureOf(thrown, log, books.facts.id);
  const stopped = await answer(arrival, books, reply, keyed).catch(caught);
  // Output policy may still be at work on the answer.
  const failed = (reply.refusal && (await reply.refusal.catch(caught))) ?? stopped;

  const status = failed ? reply.fail(failed) : 200;
  keyed?.settle(failed, books.facts);
  if (isScreened(arrival)) await reply.review(status);
  const { stages, queuedMs } = books;
  const { traceparent } = exchange.head.headers;
  observer.called(books.close(status, failed), { failure: failed, stages, queuedMs, traceparent });
  return failed;
}

async function answer(
  arrival: Arrival,
  books: CallBooks,
  reply: Reply,
  keyed?: KeyedExchange,
): Promise<Failure | undefined> {
  const { gateway, snapshot: shared, exchange, route, caller, origin } = arrival;
  if (route.operation === "list-models") {
    reply.whole(listModels(exchange.head, shared, caller));
    return undefined;
  }
  if (!("parse" in route)) {
    if (isScreened(arrival)) screenObject(arrival, route, books);
    return serveObject(route, { ...arrival, snapshot: seenBy(caller.scopes, shared), books, reply, keyed });
  }

  // Parse. A prompt from the registry goes in first, since the body may have no messages of its own.
  books.enter("receive");
  const body = await exchange.readBody();
  books.enter("parse");
  const request = route.parse(withPrompt(arrival, route, body, books));
  const extras = readExtras(exchange.head.headers, request.json);
  const call = describeCall(caller, request, extras, origin);
  books.note(factsOfRequest(call, request, gateway.hashPrompt(request.body)));
  if (request.stream) reply.streamWith(streamWriterFor(request));

  // Authorize.
  const snapshot = seenBy(call.scopes, shared);
  books.enter("authorize");
  const choice = chooseModel(snapshot, call.routeRequest);
  if ("kind" in choice) return choice;
  books.note({ alias: choice.model.alias, cache: "miss" });
  const routeRequest = towardStoredState(call.routeRequest, request, choice.model);
  const tab = gateway.quota.open({
    scopes: call.scopes,
    priority: call.priority,
    app: caller.app,
    model: request.model,
    startedAtMs: books.facts.startedAtMs,
  });
  reply.reportLimitsOf(tab);
  const parts = { gateway, exchange, reply, books, tab };

  // Idempotency.
  if (keyed) books.enter("idempotency");
  const repeat = keyed && (await keyed.claim(books.facts, body));
  if (repeat) return closing(tab, serveRepeat(parts, repeat));

  // Input policy. It also sets the reply up for output policy.
  const asked = { request, extras, routeRequest, personalData: false };
  if (isScreened(arrival)) books.enter("policy");
  const screened = isScreened(arrival) ? await screen(arrival, route, asked, parts) : asked;

  // Cache. The plan says whose answers the call may be given.
  books.enter("plan");
  const planner = new Planner(snapshot, gateway.health, screened.routeRequest);
  const plan = planner.plan(choice);
  const lookup = consultCache(arrival, parts, { ...screened, plan });
  if (lookup) books.enter("cache");
  const cached = lookup && (await lookup);
  if (cached && cached.kind !== "miss") return closing(tab, serveHit(parts, cached));

  // Attempt: hold, journal, encode, send, await the first output; and answer. A plan ages while a lookup waits.
  books.enter("dispatch");
  const order = {
    request: cached?.request ?? screened.request,
    extra: screened.extras.extra,
    planner,
    keeper: cached?.keeper,
  };
  const limits = { priority: call.priority, deadlineMs: extras.deadlineMs };
  const dispatch = new Dispatch(parts, order, limits);
  // Not awaited here, so that a stream that runs for minutes does not keep this function's hold on the body.
  return closing(tab, dispatch.run(lookup ? planner.plan(choice) : plan));
}

function closing<T>(tab: Tab, work: Promise<T>): Promise<T> {
  return work.finally(() => tab.close());
}

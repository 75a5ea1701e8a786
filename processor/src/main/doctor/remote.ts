/** Calls a running gateway as a client would, through whatever stands in front of it. */
import { type Clock, sleep } from "../../base/clock.ts";
import { codeOf, messageOf } from "../../base/errors.ts";
import type { Secret } from "../../base/secret.ts";
import { NOT_ATTACHED } from "../../envoy/attachment.ts";
import { examine, type Finding, fail, type Outcome, ok, warn } from "./finding.ts";

export interface Visit {
  /** Without `/v1`. */
  readonly url: string;
  /** Absent where the mesh says who the caller is. */
  readonly key?: Secret;
  /** Default: the first that the gateway lists. */
  readonly model?: string;
  /** Whether the ledger has this call's row. Absent if there is no way to ask. */
  readonly hasRow?: (id: string) => Promise<boolean>;
  readonly clock: Clock;
}

/** On each call that is made here. */
export const TAG = "doctor";

const REQUEST_ID = "x-gateway-request-id";
const CALL_LIMIT_MS = 120_000;
const LEDGER_LIMIT_MS = 20_000;
/** Above the default limits of the usual proxies. */
const LARGE_BODY_BYTES = 2 * 2 ** 20;
/** Reads closer together than this are one delivery. */
const BURST_GAP_MS = 5;
const ATTACHED_NEEDS = "An attached Envoy must be 1.37 or later, with both bodies in full duplex.";

export async function* examineRemote(visit: Visit): AsyncGenerator<Finding> {
  const passage = await examine("processor", () => checkPassage(visit));
  yield passage;
  if (passage.verdict === "fail") return;

  let model = visit.model;
  const access = await examine("caller", async () => {
    const reply = await request(visit, "/v1/models");
    if (!reply.ok) return fail(`${await refusal(reply)} Give a key in SLUICE_KEY.`);
    const { data } = (await reply.json()) as { data: { id: string }[] };
    model ??= data.find(({ id }) => !/embed/i.test(id))?.id;
    return model === undefined
      ? fail("It lists no model. Name one with --model.")
      : ok(`It is let in. Using ${model}.`);
  });
  yield access;
  if (access.verdict === "fail" || model === undefined) return;

  const chosen = model;
  yield examine("large requests", () => checkLargeRequest(visit));
  yield examine("streaming", () => checkStreaming(visit, chosen));
  yield examine("metering", () => checkMetering(visit, chosen));
}

/** Only the processor gives a reply an id. A probe's 200 would prove nothing: other servers have those too. */
async function checkPassage(visit: Visit): Promise<Outcome> {
  // With no key: it is not yet known who is listening.
  const reply = await request({ ...visit, key: undefined }, "/v1/chat/completions", "{}");
  const text = await reply.text().catch(() => "");
  if (reply.headers.has(REQUEST_ID)) return ok("Calls pass through it.");
  if (text.includes(NOT_ATTACHED)) {
    return fail(
      "Envoy has Sluice's route, but the ext_proc filter is not in its chain or is not enabled on that route. " +
        "Apply all that `sluice attach` prints, and check its selector, namespace and Gateway.",
    );
  }
  if (text.includes("processor_unavailable") || (reply.status >= 500 && text === "")) {
    return fail(
      `Envoy answered ${reply.status}, as it does when it cannot reach the processor. ` +
        "Check that the processor runs, and for an attachment, attach.listen and the network policy.",
    );
  }
  return fail(
    `Something else answered (${reply.status}, with no ${REQUEST_ID}), so calls are not limited or metered. ` +
      "Check the URL, the route's host and path, and that the ext_proc filter is in the chain.",
  );
}

/** The body is no JSON, so the gateway reads it all and refuses it, and no provider is called. */
async function checkLargeRequest(visit: Visit): Promise<Outcome> {
  const reply = await request(visit, "/v1/chat/completions", " ".repeat(LARGE_BODY_BYTES));
  await reply.body?.cancel();
  if (reply.headers.has(REQUEST_ID)) return ok("2 MB reach the processor.");
  return fail(`A proxy answered 2 MB with ${reply.status}. Raise its body limit (in nginx, proxy-body-size).`);
}

async function checkStreaming(visit: Visit, model: string): Promise<Outcome> {
  const { clock } = visit;
  const startedAt = clock.monotonic();
  const reply = await chat(visit, { model, stream: true }, "Count from 1 to 60, with commas.");
  if (!reply.ok) return fail(`${await refusal(reply)}${reply.headers.has(REQUEST_ID) ? "" : ` ${ATTACHED_NEEDS}`}`);
  let [text, bursts, lastAt] = ["", 0, Number.NEGATIVE_INFINITY];
  try {
    for await (const piece of reply.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      if (clock.monotonic() - lastAt > BURST_GAP_MS) bursts++;
      lastAt = clock.monotonic();
      text += piece;
    }
  } catch {
    // The missing end tells.
  }
  if (!text.includes("data: [DONE]")) {
    return fail(
      `The stream broke off after ${Math.round(clock.monotonic() - startedAt)} ms. ` +
        "Turn off the route's timeout in whatever stands before Sluice, and look for the cause in Sluice's log.",
    );
  }
  return judgeDelivery({ events: text.split("\n\n").length - 1, bursts, totalMs: lastAt - startedAt });
}

export function judgeDelivery({ events, bursts, totalMs }: Record<"events" | "bursts" | "totalMs", number>): Outcome {
  const seen = `${events} events came in ${bursts} ${bursts === 1 ? "delivery" : "deliveries"}, within ${Math.round(totalMs)} ms.`;
  if (bursts >= 3 && bursts >= events / 10) return ok(seen);
  if (events < 20 || totalMs < 500) return warn(`${seen} That is too quick to tell. Try a slower model, with --model.`);
  return fail(
    `${seen} Something buffers them: turn off response buffering and compression for this route ` +
      "(in nginx, proxy-buffering), and any output policy that holds the answer.",
  );
}

async function checkMetering(visit: Visit, model: string): Promise<Outcome> {
  const { hasRow, clock } = visit;
  const reply = await chat(visit, { model }, "Say OK.");
  if (!reply.ok) return fail(await refusal(reply));
  await reply.body?.cancel();
  const [id, cost] = [reply.headers.get(REQUEST_ID) ?? "", reply.headers.get("x-gateway-cost-usd")];
  const deadline = clock.monotonic() + LEDGER_LIMIT_MS;
  while (hasRow && !(await hasRow(id))) {
    if (clock.monotonic() > deadline) {
      return fail(
        `Call ${id} is not in the ledger after ${LEDGER_LIMIT_MS / 1000} s. Check NATS and the ledger's log.`,
      );
    }
    await sleep(clock, 500);
  }
  if (!cost) return warn(`Call ${id} has no cost. Give ${model}'s target a price.`);
  if (hasRow) return ok(`Call ${id} cost $${cost}, and is in the ledger.`);
  return warn(`Call ${id} cost $${cost}. To see that it reaches the ledger, give --admin-url.`);
}

/** Each prompt is new, so that no cache answers it. */
function chat(visit: Visit, fields: object, prompt: string): Promise<Response> {
  const messages = [{ role: "user", content: `${prompt} (Check ${visit.clock.now()}.)` }];
  return request(visit, "/v1/chat/completions", JSON.stringify({ ...fields, messages, max_completion_tokens: 1000 }));
}

async function request({ url, key }: Visit, path: string, body?: string): Promise<Response> {
  const headers = {
    "content-type": "application/json",
    "x-gateway-tags": TAG,
    ...(key && { authorization: `Bearer ${key.reveal()}` }),
  };
  const signal = AbortSignal.timeout(CALL_LIMIT_MS);
  try {
    return await fetch(url + path, { method: body ? "POST" : "GET", headers, body, signal, redirect: "manual" });
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    throw new Error(`${url} did not answer: ${whyUnanswered(url, cause)}`, { cause: error });
  }
}

function whyUnanswered(url: string, cause: unknown): string {
  const code = codeOf(cause) ?? "";
  const said = `${messageOf(cause).trim()}.`;
  if (code === "ERR_SSL_WRONG_VERSION_NUMBER") return "it does not speak TLS. Try http://.";
  if (code === "ERR_TLS_CERT_ALTNAME_INVALID")
    return `${said} Call it by a name in its certificate (for \`helm test\`, in tests.url).`;
  if (/UNABLE_TO_(GET|VERIFY)|SELF_SIGNED/.test(code)) return `${said} Name its authority in NODE_EXTRA_CA_CERTS.`;
  if (url.startsWith("http:") && /ECONNRESET|UND_ERR_SOCKET/.test(code))
    return `${said} If it serves TLS, try https://.`;
  return said;
}

async function refusal(reply: Response): Promise<string> {
  const body = (await reply.json().catch(() => ({}))) as { error?: { message?: string } };
  return `It answered ${reply.status}. ${body.error?.message ?? ""}`.trim();
}

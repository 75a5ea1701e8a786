/** The calls of the chaos run, how the simulator answers them, and what each should cost. */
import { setTimeout as delay } from "node:timers/promises";
import type { Gateway } from "../support/gateway.ts";

/** USD per million tokens. Six decimals leave no room for rounding. */
export const PRICES = {
  "gpt-chaos": { input: 1.250001, cacheRead: 0.125003, output: 1000.000007 },
  "claude-chaos": { input: 3.000011, cacheRead: 0.300013, output: 1500.000017 },
};

/** In picodollars, without the gateway's own arithmetic. */
export function costOfLine({ model, tokens }): bigint {
  const prices = Object.entries(PRICES[model]);
  return prices.reduce((sum, [kind, usd]) => sum + BigInt(tokens[kind] ?? 0) * BigInt(Math.round(usd * 1e6)), 0n);
}

const FATES = ["plain", "plain", "cached", "slow", "cancelled", "refused-first", "cut"] as const;
const WORDS = "a few words that the simulator sends one at a time for the ledger to count";
const OUTPUT_CAP = 40;

/** The simulator's script: a call's prompt says what is to happen to it. */
export function answer({ prompt, model }) {
  const [, fate] = prompt.split(" ");
  const slow = { text: WORDS, paceMs: 40, delayMs: 200 };
  if (fate === "refused-first" && model === "gpt-chaos") return { error: { status: 503 } };
  if (fate === "cut" && model === "gpt-chaos") return { ...slow, fault: { kind: "reset", at: "mid-output" } };
  if (fate === "cached") return { text: WORDS, usage: { cacheRead: 7 } };
  return fate === "plain" ? { text: WORDS } : slow;
}

const DIALECTS = [
  (content) => ["/v1/chat/completions", { max_completion_tokens: OUTPUT_CAP, messages: [{ role: "user", content }] }],
  (content) => ["/v1/messages", { max_tokens: OUTPUT_CAP, messages: [{ role: "user", content }] }],
  (input) => ["/v1/responses", { max_output_tokens: OUTPUT_CAP, input, store: false }],
];

export interface Outcome {
  /** Also the call's session, by which its ledger row is found even if no reply came. */
  readonly name: string;
  readonly team: string;
  /** The fault under way when the call ended. */
  readonly fault: string | undefined;
  /** Its client left early on purpose. */
  readonly cancelled: boolean;
  /** Zero if no headers came. */
  readonly status: number;
}

export class Traffic {
  readonly outcomes: Outcome[] = [];
  fault: string | undefined;
  readonly #gateways: readonly Gateway[];
  #made = 0;

  constructor(gateways: readonly Gateway[]) {
    this.#gateways = gateways;
  }

  /** The counts are coprime, so every combination of replica, dialect, model, streaming and fate comes up. */
  async call(team: string): Promise<void> {
    const number = this.#made++;
    const name = `call-${number}`;
    const fate = FATES[number % FATES.length];
    const [path, body] = DIALECTS[number % 3](`${name} ${fate}`);
    const request = { ...body, model: number % 11 < 6 ? "gpt-first" : "claude-first", stream: number % 5 < 3 };
    const headers = {
      authorization: `Bearer sk-${team}`,
      "anthropic-version": "2023-06-01",
      "x-gateway-session": name,
      "x-gateway-user": `user-${number % 13}`,
    };
    const signal = AbortSignal.timeout(fate === "cancelled" ? 100 + (number % 17) * 40 : 60_000);
    let status = 0;
    try {
      const reply = await this.#gateways[number % this.#gateways.length].post(path, request, { headers, signal });
      status = reply.status;
      await reply.arrayBuffer();
    } catch {
      // The call was cancelled, or what carried it was killed.
    }
    this.outcomes.push({ name, team, fault: this.fault, cancelled: fate === "cancelled", status });
  }

  /** Keeps `clients` calls of each team going while `work` runs. */
  async during(teams: readonly string[], clients: number, work: () => Promise<unknown>): Promise<void> {
    let running = true;
    const client = async (team: string) => {
      while (running) await Promise.all([this.call(team), delay(200)]);
    };
    const all = teams.flatMap((team) => Array.from({ length: clients }, () => client(team)));
    await work().finally(() => (running = false));
    await Promise.all(all);
  }
}

/** What input policy costs: processor time for a request, and the longest that it keeps its thread from other calls. */
import { systemClock as clock } from "../../processor/src/base/clock.ts";
import { Secret } from "../../processor/src/base/secret.ts";
import { configSchema } from "../../processor/src/config/schema.ts";
import { readTexts } from "../../processor/src/dialects/texts.ts";
import { buildHooks } from "../../processor/src/policy/hooks.ts";
import { Pace } from "../../processor/src/policy/pace.ts";
import { Placeholders } from "../../processor/src/policy/placeholders.ts";
import { Screening } from "../../processor/src/policy/screening.ts";
import { requestIn } from "../support/translation.ts";

const timeout = "5m";
const { policy } = configSchema.parse({
  version: 1,
  policy: {
    hooks: {
      personal: {
        detect: ["secret", "card", "iban", "national-id", "ip", "email", "phone"],
        action: "redact",
        timeout,
      },
      injection: { detect: ["injection"], action: "log", timeout },
      deny: { deny: { words: ["project falcon"], patterns: [String.raw`(?i)acme-\d+`] }, action: "log", timeout },
    },
  },
});
const hooks = [...buildHooks(policy, { secret: (text) => new Secret(text), clock, names: undefined }).values()];
const subject = { id: "", model: "", scopes: { team: "", app: "" }, moderate: () => Promise.resolve(Buffer.alloc(0)) };
const PROSE = `${"The parcel of 12 March was left at the door, as the customer had asked. ".repeat(55)}Mail kim@example.org. `;

function cpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

async function measure(name: string, unit: string, repeats: number, turns: number, rounds: number): Promise<void> {
  const message = { role: "user", content: unit.repeat(repeats) };
  const request = requestIn("chat", { messages: Array.from({ length: turns }, () => message) });
  const start = cpuMs();
  let [last, longest] = [start, 0];
  const tick = () => ([last, longest] = [cpuMs(), Math.max(longest, cpuMs() - last)]);
  const timer = setInterval(tick, 0);
  for (let round = 0; round < rounds; round++) {
    const screening = new Screening({
      subject,
      dataClass: "internal",
      placeholders: new Placeholders(),
      clock,
      observe() {},
    });
    const texts = await new Pace(clock).run(readTexts(request));
    await screening.run(hooks, "input", texts.passages);
    texts.edited();
    tick();
  }
  clearInterval(timer);
  console.log(`${name}: ${((cpuMs() - start) / rounds).toFixed(1)} ms, at most ${longest.toFixed(0)} ms at a stretch`);
}

await measure("8 KB of prose", PROSE, 2, 1, 500);
await measure("20 MB of prose", PROSE, 5200, 1, 1);
await measure("5 MB in 100,000 turns", "Mail kim@example.org.", 1, 100_000, 1);
await measure("2 MB of digits", "1 ", 1_000_000, 1, 1);

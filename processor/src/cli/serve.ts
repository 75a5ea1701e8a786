import { type Command, InvalidArgumentError, Option } from "commander";
import { findEnvoy } from "../base/binaries.ts";
import { type Address, address } from "../config/values.ts";
import { type QuickStart, quickStart } from "../main/quick-start.ts";
import { supervise } from "../main/supervisor.ts";
import { type ConfigOptions, configFileOf, sourceOf, withConfig } from "./config-option.ts";

interface ServeOptions extends ConfigOptions {
  readonly listen?: Address;
  readonly envoy?: string;
}

export function registerServe(program: Command): void {
  withConfig(program.command("serve"))
    .description("run the gateway")
    .addOption(
      new Option("--listen <address>", "in place of the config's listen").env("SLUICE_LISTEN").argParser(toAddress),
    )
    .option("--envoy <file>", "the Envoy binary (default: SLUICE_ENVOY, PATH, or else a pinned download)")
    .action(serve);
}

async function serve(options: ServeOptions): Promise<void> {
  const signals = nextSignals();
  const base = sourceOf(options);
  const given = { ...base, overrides: { ...base.overrides, ...(options.listen && { listen: options.listen }) } };
  const quick = configFileOf(options) === undefined ? await quickStart(given) : undefined;
  try {
    const gateway = await supervise(quick?.source ?? given, () => findEnvoy(options.envoy));
    console.log(`Sluice is ready at ${gateway.url}${quick ? welcome(quick, gateway.url) : ""}`);
    await Promise.race([signals.first, gateway.stopRequested]);
    await gateway.stop(signals.second);
  } finally {
    await quick?.close();
  }
  // Everything is flushed, and the timers of waits that were cut short need not run out.
  process.exit(0);
}

function nextSignals(): { first: Promise<void>; second: Promise<void> } {
  const [first, second] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const waiting = [first, second];
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => waiting.shift()?.resolve());
  return { first: first.promise, second: second.promise };
}

function welcome({ summary, key, exampleModel }: QuickStart, url: string): string {
  const body = JSON.stringify({ model: exampleModel, messages: [{ role: "user", content: "Hello!" }] });
  return `

${summary}

Your key: ${key}

  curl ${url}/v1/chat/completions -H 'authorization: Bearer ${key}' -H 'content-type: application/json' -d '${body}'

\`sluice usage\` shows what was spent, and \`sluice init\` writes a config to make your own.
`;
}

function toAddress(text: string): Address {
  const result = address.safeParse(text);
  if (result.success) return result.data;
  throw new InvalidArgumentError(`It ${result.error.issues[0]?.message}.`);
}

import { Command } from "commander";
import { VERSION } from "../base/version.ts";

type Register = (program: Command) => void;

/** In the order of the help. Each is loaded only when it is named, so that a command starts quickly. */
const COMMANDS: Readonly<Record<string, () => Promise<Register>>> = {
  serve: async () => (await import("./serve.ts")).registerServe,
  demo: async () => (await import("./demo.ts")).registerDemo,
  init: async () => (await import("./init.ts")).registerInit,
  check: async () => (await import("./check.ts")).registerCheck,
  schema: async () => (await import("./check.ts")).registerSchema,
  doctor: async () => (await import("./doctor.ts")).registerDoctor,
  attach: async () => (await import("./attach.ts")).registerAttach,
  explain: async () => (await import("./explain.ts")).registerExplain,
  login: async () => (await import("./login.ts")).registerLogin,
  token: async () => (await import("./login.ts")).registerToken,
  logout: async () => (await import("./login.ts")).registerLogout,
  usage: async () => (await import("./usage.ts")).registerUsage,
  chargeback: async () => (await import("./chargeback.ts")).registerChargeback,
  egress: async () => (await import("./egress.ts")).registerEgress,
  reconcile: async () => (await import("./reconcile.ts")).registerReconcile,
};

/** The program with that one command or, for any other word, with all. */
export async function createProgram(command?: string): Promise<Command> {
  const program = new Command("sluice").description("An LLM gateway on Envoy.").version(VERSION);
  const named = Object.entries(COMMANDS).filter(([name]) => name === command);
  for (const [, load] of named.length > 0 ? named : Object.entries(COMMANDS)) (await load())(program);
  return program;
}

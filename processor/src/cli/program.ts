import { Command } from "commander";
import { VERSION } from "../base/version.ts";
import { registerChargeback } from "./chargeback.ts";
import { registerCheck } from "./check.ts";
import { registerExplain } from "./explain.ts";
import { registerInit } from "./init.ts";
import { registerServe } from "./serve.ts";
import { registerUsage } from "./usage.ts";

export function createProgram(): Command {
  const program = new Command("sluice").description("An LLM gateway on Envoy.").version(VERSION);
  for (const register of [
    registerServe,
    registerInit,
    registerCheck,
    registerExplain,
    registerUsage,
    registerChargeback,
  ])
    register(program);
  return program;
}

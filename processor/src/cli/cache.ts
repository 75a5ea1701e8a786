import type { Command } from "commander";
import { registerCalibrate } from "./cache-calibrate.ts";

export function registerCache(program: Command): void {
  const cache = program.command("cache").description("purge the caches, or calibrate the semantic one");
  registerCalibrate(cache);
}

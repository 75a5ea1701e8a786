// Builds the console unless the cache has it, and prints its folder.
import { messageOf } from "../processor/src/base/errors.ts";
import { buildConsole } from "./console.js";

try {
  console.log(await buildConsole());
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}

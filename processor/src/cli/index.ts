import { UserError } from "../base/errors.ts";
import { ConfigError } from "../config/source.ts";
import { createProgram } from "./program.ts";

// `sluice usage | head` is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit(0);
});

try {
  const program = await createProgram(process.argv[2]);
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  // A config's mistakes start with file and line, where editors look for them.
  console.error(error instanceof ConfigError ? error.message : `sluice: ${error.message}`);
  process.exitCode = 1;
}

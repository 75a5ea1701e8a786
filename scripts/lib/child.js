import { spawn } from "node:child_process";
import { constants } from "node:os";

/** @typedef {number | NodeJS.Signals} Ending An exit code, or the signal that ended a process. */

/** @type {NodeJS.Signals[]} */
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2"];

/**
 * Runs a program to its end, and passes it the signals that this process gets meanwhile.
 * @param {string} command
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} [options]
 * @param {(signal: NodeJS.Signals) => void} [onSignal]
 * @returns {Promise<Ending>}
 */
export async function runChild(command, args, options, onSignal) {
  const child = spawn(command, args, { stdio: "inherit", ...options });
  const passOn = (/** @type {NodeJS.Signals} */ signal) => {
    child.kill(signal);
    onSignal?.(signal);
  };
  for (const signal of PASSED_ON) process.on(signal, passOn);
  try {
    return await new Promise((resolve, reject) => {
      child.on("error", (cause) => reject(new Error(`${command} could not be run (${cause.message})`, { cause })));
      child.on("exit", (code, signal) => resolve(signal ?? code ?? 1));
    });
  } finally {
    for (const signal of PASSED_ON) process.off(signal, passOn);
  }
}

/**
 * Runs one step of a longer job, and tells whether it worked. A signal ends the whole job, not only the step.
 * @param {string} command
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} [options]
 */
export async function runStep(command, args, options) {
  /** @type {NodeJS.Signals[]} */
  const signals = [];
  const ending = await runChild(command, args, options, (signal) => signals.push(signal));
  if (signals[0]) exitLike(signals[0]);
  return ending === 0;
}

/**
 * Ends this process as a child ended, so that a shell or a supervisor sees the same.
 * @param {Ending} ending
 * @returns {never}
 */
export function exitLike(ending) {
  if (typeof ending === "number") process.exit(ending);
  process.kill(process.pid, ending);
  process.exit(128 + constants.signals[ending]);
}

// Plain JavaScript, because the launcher also uses it, on a Node that cannot run TypeScript.
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/**
 * Every program that a command may mean, best first: the file itself if it is a path, else its matches on PATH.
 * @param {string} command
 * @returns {string[]}
 */
export function programsNamed(command) {
  const folders = command.includes("/") ? ["."] : (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, command)).filter(isProgram);
}

/** @param {string} path */
function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

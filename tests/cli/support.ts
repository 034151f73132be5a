import { connect } from "../../src/index.js";
import { type ProcessOptions, startCli } from "../support/process.js";

export const SECRET = "a-secret-for-these-tests";
export const TOKEN = "a-token-for-these-tests";

export const TASKS = `
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { task } from "carillon";

export const echo = task("echo", ({ data, log }) => (log("echoing"), data));
export const fail = task("fail", ({ data }) => { throw new Error(data.message); });
// Goes on until the test makes the file that it is given.
export const held = task("held", async ({ data, log, signal }) => {
  log("holding");
  console.log("held has started");
  while (!existsSync(data.until)) await sleep(20, undefined, { signal });
  log("released");
  return "done";
});
`;

/** `carillon scheduler` on a free port, with a client for it. */
export async function startScheduler(args: string[] = [], { cwd, env }: ProcessOptions = {}) {
  const defaults = {
    CARILLON_SECRET: SECRET,
    CARILLON_ADMIN_TOKEN: TOKEN,
    CARILLON_STORE: "memory:",
    CARILLON_LISTEN: "0",
  };
  const process = startCli(["scheduler", ...args], { cwd, env: { ...defaults, ...env } });
  const [, url] = await process.waitFor(/listening on (https?:\/\/[\d.:]+)"/);
  return { process, url, api: connect({ url, token: TOKEN }) };
}

/** `carillon executor tasks.ts`, once it has started. */
export async function startExecutor(args: string[], { cwd, env }: ProcessOptions) {
  const process = startCli(["executor", "tasks.ts", ...args], { cwd, env: { CARILLON_SECRET: SECRET, ...env } });
  await process.waitFor(/Executor started/);
  return process;
}

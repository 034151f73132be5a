/** The child process that runs isolated tasks, one attempt at a time. Its arguments are the module and the parent's id. */
import { writeFileSync } from "node:fs";
import { Worker } from "node:worker_threads";
import type { Dispatch } from "../../link/messages.js";
import type { Question, Reply } from "../../link/questions.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import { cut } from "../../runtime/cut.js";
import type { Reporter } from "../attempt.js";
import { LONGEST_LINE } from "../attempt-log.js";
import { describeFailure, encodeResult } from "../output.js";
import { PermanentError } from "../run.js";
import { RunContext } from "../run-context.js";
import { checkData } from "../runner.js";
import { collectTasks, type Task } from "../task.js";
import { importModule } from "../tasks-file.js";
import { type FromChild, REPORTS_FD, type ToChild } from "./messages.js";
import { markAsChild } from "./module.js";

// Removed, so that the module that is loaded here does not take them for its own.
const [file, parent] = process.argv.splice(2) as [string, string];
let current: AbortController | undefined;
const openQuestions = new Map<number, (reply: Reply) => void>();
let lastSerial = 0;

function send(message: FromChild): void {
  writeFileSync(REPORTS_FD, `${JSON.stringify(message)}\n`);
}

function crash(thrown: unknown): void {
  send({ type: "failed", failure: describeFailure(thrown), fatal: true });
  process.exit(1);
}

async function load(): Promise<{ tasks: Task[]; context: unknown }> {
  markAsChild(file);
  const exports = await importModule(file);
  return { tasks: collectTasks(exports), context: exports.context };
}

const absentContext = new Proxy(
  {},
  {
    get() {
      throw new PermanentError(`An isolated task cannot share its executor's context; export a "context" from ${file}`);
    },
  },
);

async function run(dispatch: Dispatch, hasContext: boolean): Promise<void> {
  const controller = (current = new AbortController());
  // What a finished attempt left running must not write into the next one's record.
  const report = (message: FromChild): void => {
    if (current === controller) send(message);
  };
  const ask = (question: Question): Promise<Reply> =>
    new Promise((resolve) => {
      if (current !== controller) return resolve({ superseded: true });
      openQuestions.set(++lastSerial, resolve);
      send({ type: "ask", serial: lastSerial, question });
    });
  let saved: Json = null;
  const reporter: Reporter = {
    signal: controller.signal,
    // The executor ends this whole process when it gives the attempt up.
    ended: new AbortController().signal,
    log: (level, text) => report({ type: "log", level, text: cut(text, LONGEST_LINE) }),
    progress: ({ fraction, message }) =>
      report({ type: "progress", progress: { fraction, message: message && cut(message, LIMITS.description) } }),
    saveState: (state) => report({ type: "state", state: (saved = state) }),
    storeState: () => ask({ op: "state", state: saved }),
    replay: undefined,
    ask,
    // The task may still be at work, so its process goes with it.
    interrupt(error) {
      report({ type: "failed", failure: describeFailure(error), fatal: true, interrupts: true });
      current = undefined;
    },
  };
  const { tasks, context = hasContext ? absentContext : undefined } = await loaded;
  let ending: FromChild;
  try {
    controller.signal.throwIfAborted();
    const task = tasks.find(({ name }) => name === dispatch.task);
    if (!task) {
      throw new PermanentError(`${file} does not export the isolated task "${dispatch.task}"`);
    }
    const taskRun = new RunContext(dispatch, reporter, context);
    // Again, since what a schema gives need not be JSON.
    if (task.schema) taskRun.data = await checkData(task.schema, taskRun.data);
    const value = await task.handler(taskRun as never);
    ending = { type: "succeeded", result: value === undefined ? undefined : encodeResult(value) };
  } catch (thrown) {
    ending = { type: "failed", failure: describeFailure(thrown) };
  }
  const { replay } = reporter;
  if (replay?.isOpen) await new Promise((resolve) => replay.finish(resolve, undefined));
  report(ending);
  current = undefined;
}

// On a thread of its own, since the task may never give this one back.
const WATCH_PARENT = `setInterval(() => process.ppid === ${Number(parent)} || process.kill(-process.pid, "SIGKILL"), 200)`;
new Worker(WATCH_PARENT, { eval: true });
// A service manager signals every process of the service, and it is for the executor to say when tasks stop.
process.on("SIGTERM", () => {}).on("uncaughtException", crash);
process.on("message", (message: ToChild) => {
  if (message.type === "run") run(message.dispatch, message.hasContext).catch(crash);
  else if (message.type === "answer") {
    openQuestions.get(message.serial)?.(message.reply);
    openQuestions.delete(message.serial);
  } else current?.abort(new DOMException(message.message, message.name));
});
const loaded = load();
loaded.catch(crash);

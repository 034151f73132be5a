import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { durationSchema } from "../model/fields.js";
import type { Json } from "../model/json.js";
import { validate } from "../model/validate.js";
import { clearTimeout, setTimeout } from "../runtime/timers.js";
import { type Duration, toMilliseconds } from "../time/duration.js";
import { LONGEST_LINE } from "./attempt-log.js";
import { asUser, type Launch } from "./command-user.js";
import { describeExit, OWN_GROUP, signalGroup, startGroupGuard } from "./process-group.js";
import { attemptEnded } from "./run-context.js";
import type { TaskRun } from "./run.js";
import { aboutTask, task, type Task, type TaskOptions } from "./task.js";

type Word = string | number | boolean;

export interface ShellTaskOptions<Data = Json, Input = Data> extends TaskOptions {
  /** A program and its arguments; or a line for the shell, which gets `args` as "$1", "$2" and so on. */
  command: string | string[];
  /** More arguments, made from the run's data. No shell reads them. */
  args?: (data: Data) => Word[];
  /** More environment variables, fixed or made from the run's data. */
  env?: Record<string, Word> | ((data: Data) => Record<string, Word>);
  /** The folder in which it runs. */
  cwd?: string;
  /** Runs it as this user, in that user's home folder and without the executor's variables. */
  user?: string;
  /** Runs a `command` that is a line; /bin/sh if left out. */
  shell?: string;
  /** Its standard input, in place of the run's data. */
  input?: string;
  /** Leaves running what the command has started in the background, once it has exited by itself. */
  keepBackground?: boolean;
  /** From SIGTERM to SIGKILL; 5 s if left out. */
  killAfter?: Duration;
  /** Checks the run's data before each attempt: any Standard Schema, such as Zod's. */
  schema?: StandardSchemaV1<Input, Data>;
}

const words = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const madeSchema = z.object({ args: z.array(words), env: z.record(z.string(), words) });
const wordSchema = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");

/** The options that a commands file has too. */
export const commandFields = {
  command: z.union([wordSchema.min(1, "must not be empty"), z.array(wordSchema).min(1, "must not be empty")]),
  user: wordSchema.regex(/^[^\s:-][^:]*$/, "is not a user's name").optional(),
  shell: wordSchema.min(1).optional(),
  cwd: wordSchema.optional(),
  input: z.string().optional(),
  keepBackground: z.boolean().optional(),
  killAfter: z
    .union([
      z
        .int()
        .min(0)
        .max(2 ** 31 - 1),
      durationSchema,
    ])
    .optional(),
};

const optionsSchema = z.object({
  ...commandFields,
  args: z.function().optional(),
  env: z.union([z.record(z.string(), words), z.function()]).optional(),
});

/** How long a command's output is still read after it has exited, if something that it left running keeps that open. */
const LAST_OUTPUT_WAIT = 500;
/** Linux refuses to start a program with a variable of 128 KiB. */
const LONGEST_VARIABLE = 100_000;

/** A task that runs a command. Its output is the run's log, and the last line of its standard output the result. */
export function shellTask<Data = Json, Input = Data>(
  name: string,
  options: ShellTaskOptions<Data, Input>,
): Task<Input, string | undefined> {
  aboutTask(name, () => validate(optionsSchema, options));
  const {
    command,
    args,
    env = {},
    cwd,
    user,
    shell = "/bin/sh",
    input,
    keepBackground,
    killAfter = 5000,
    ...rest
  } = options;
  const fixed = typeof command === "string" ? [shell, "-c", command, name] : command;
  const handler = async (run: TaskRun<Data>): Promise<string | undefined> => {
    const { data } = run;
    const made = validate(madeSchema, { args: args?.(data) ?? [], env: typeof env === "function" ? env(data) : env });
    const wanted = { words: [...fixed, ...made.args], env: made.env, cwd };
    const launch = user === undefined ? asExecutor(wanted) : await asUser(user, shell, wanted);
    return runCommand(launch, { input, keepBackground, grace: toMilliseconds(killAfter) }, run);
  };
  return task(name, rest, handler) as Task as Task<Input, string | undefined>;
}

function asExecutor(launch: Launch): Launch {
  // The executor's own settings include the cluster's secret.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("CARILLON_"));
  return { ...launch, env: { ...Object.fromEntries(inherited), ...launch.env } };
}

function variablesOf(run: TaskRun<unknown>, data: string): NodeJS.ProcessEnv {
  return {
    CARILLON_RUN_ID: run.runId,
    CARILLON_ATTEMPT: String(run.attempt),
    CARILLON_SCHEDULED_AT: run.scheduledAt.toISOString(),
    CARILLON_FENCE: String(run.fence),
    CARILLON_PART_INDEX: run.part && String(run.part.index),
    CARILLON_PART_TOTAL: run.part && String(run.part.total),
    CARILLON_DATA: Buffer.byteLength(data) <= LONGEST_VARIABLE ? data : undefined,
  };
}

async function runCommand(
  { words: [program, ...args], env, cwd }: Launch,
  { input, keepBackground, grace }: Pick<ShellTaskOptions, "input" | "keepBackground"> & { grace: number },
  run: TaskRun<unknown>,
): Promise<string | undefined> {
  const { signal, log } = run;
  signal.throwIfAborted();
  const data = JSON.stringify(run.data) ?? "null";
  const guard = startGroupGuard(({ message }) => log.warn(`This command would outlive its executor: ${message}`));
  let child: ChildProcessWithoutNullStreams;
  try {
    child = spawn(program!, args, { ...OWN_GROUP, cwd, env: { ...variablesOf(run, data), ...env } });
  } catch (error) {
    guard.dismiss();
    throw error;
  }
  guard.watch(child);
  const kill = (): void => signalGroup(child, "SIGKILL");
  let timer: NodeJS.Timeout | undefined;
  const terminate = (): void => {
    if (timer) return;
    signalGroup(child, "SIGTERM");
    timer = setTimeout(() => {
      kill();
      // A process that left the group may hold the pipes open for ever.
      for (const stream of child.stdio) stream?.destroy();
    }, grace);
  };
  signal.addEventListener("abort", terminate);
  attemptEnded(run).addEventListener("abort", kill);
  // Unless it is wanted, what the command left in the background would overlap the next run.
  if (!keepBackground) child.on("exit", terminate);
  const leavesBackground = (): boolean => keepBackground === true && !timer;
  try {
    await once(child, "spawn").catch((error: Error) => {
      throw new Error(`Could not start ${program}${cwd === undefined ? "" : ` in ${cwd}`}: ${error.message}`);
    });
    child.stdin.on("error", () => {}).end(input ?? data);
    const output = [readLines(child.stdout, log.info), readLines(child.stderr, log.warn)];
    const closed = new Promise((resolve) => child.once("close", resolve));
    const [code, cause] = (await once(child, "exit")) as [number | null, NodeJS.Signals | null];
    // The turn after the wait reads what is in the pipes, in case this process was held up for all of it.
    await (leavesBackground()
      ? Promise.race([closed, sleep(LAST_OUTPUT_WAIT, null, { ref: false }).then(() => nextTurn())])
      : closed);
    const [lastOutput, lastError] = output.map((stopReading) => stopReading());
    if (code === 0) return lastOutput;
    throw new Error([`The command ${describeExit(code, cause)}`, lastError ?? []].flat().join(": "));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", terminate);
    attemptEnded(run).removeEventListener("abort", kill);
    if (!leavesBackground()) kill();
    guard.dismiss();
  }
}

/**
 * Unlike readline, this bounds a line without an end. The function that it returns stops the reading, and gives the last
 * line that was not blank. Later output is thrown away, as closing the pipe would kill a process that still writes to it.
 */
function readLines(stream: Readable, write: (line: string) => void): () => string | undefined {
  let partial = "";
  let last: string | undefined;
  const emit = (line: string): void => {
    if (line.trim() !== "") write((last = line));
  };
  stream.setEncoding("utf8").on("data", (text: string) => {
    const lines = (partial + text).split(/[\r\n]/);
    partial = lines.pop()!.slice(0, LONGEST_LINE + 1);
    lines.forEach(emit);
  });
  return () => {
    emit(partial);
    (stream.removeAllListeners("data").resume() as Socket).unref();
    return last;
  };
}

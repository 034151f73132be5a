import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { durationSchema } from "../model/fields.js";
import type { Json } from "../model/json.js";
import { validate } from "../model/validate.js";
import { clearTimeout, setTimeout } from "../runtime/timers.js";
import { type Duration, toMilliseconds } from "../time/duration.js";
import { LONGEST_LINE } from "./attempt-log.js";
import { describeExit, OWN_GROUP, signalGroup, startGroupGuard } from "./process-group.js";
import { attemptEnded } from "./run-context.js";
import type { TaskRun } from "./run.js";
import { aboutTask, task, type Task, type TaskOptions } from "./task.js";

type Word = string | number | boolean;

export interface ShellTaskOptions<Data = Json, Input = Data> extends TaskOptions {
  /** A program and its arguments; or a line for /bin/sh, which gets `args` as "$1", "$2" and so on. */
  command: string | string[];
  /** More arguments, made from the run's data. No shell reads them. */
  args?: (data: Data) => Word[];
  env?: Record<string, Word> | ((data: Data) => Record<string, Word>);
  cwd?: string;
  /** From SIGTERM to SIGKILL; 5 s if left out. */
  killAfter?: Duration;
  schema?: StandardSchemaV1<Input, Data>;
}

const words = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const madeSchema = z.object({ args: z.array(words), env: z.record(z.string(), words) });
const optionsSchema = z.object({
  command: z.union([z.string().min(1), z.array(z.string()).min(1)]),
  args: z.function().optional(),
  env: z.union([z.record(z.string(), words), z.function()]).optional(),
  cwd: z.string().optional(),
  killAfter: z
    .union([
      z
        .int()
        .min(0)
        .max(2 ** 31 - 1),
      durationSchema,
    ])
    .optional(),
});

/** Linux refuses to start a program with a variable of 128 KiB. */
const LONGEST_VARIABLE = 100_000;

/** A task that runs a command. Its output is the run's log, and the last line of its standard output the result. */
export function shellTask<Data = Json, Input = Data>(
  name: string,
  options: ShellTaskOptions<Data, Input>,
): Task<Input, string | undefined> {
  aboutTask(name, () => validate(optionsSchema, options));
  const { command, args, env = {}, cwd, killAfter = 5000, ...rest } = options;
  const fixed = typeof command === "string" ? ["/bin/sh", "-c", command, name] : command;
  const handler = (run: TaskRun<Data>): Promise<string | undefined> => {
    const { data } = run;
    const made = validate(madeSchema, { args: args?.(data) ?? [], env: typeof env === "function" ? env(data) : env });
    return runCommand([...fixed, ...made.args], { env: made.env, cwd, grace: toMilliseconds(killAfter) }, run);
  };
  return task(name, rest, handler) as Task as Task<Input, string | undefined>;
}

function environment(run: TaskRun<unknown>, data: string): NodeJS.ProcessEnv {
  // The executor's own settings include the cluster's secret.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("CARILLON_"));
  return {
    ...Object.fromEntries(inherited),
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
  [program, ...args]: string[],
  { env, cwd, grace }: { env: Record<string, string>; cwd: string | undefined; grace: number },
  run: TaskRun<unknown>,
): Promise<string | undefined> {
  const { signal, log } = run;
  signal.throwIfAborted();
  const data = JSON.stringify(run.data) ?? "null";
  const guard = startGroupGuard(({ message }) => log.warn(`This command would outlive its executor: ${message}`));
  let child: ChildProcessWithoutNullStreams;
  try {
    child = spawn(program!, args, { ...OWN_GROUP, cwd, env: { ...environment(run, data), ...env } });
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
  // What the command left in the background would overlap the next run.
  child.on("exit", terminate);
  try {
    await once(child, "spawn").catch((error: Error) => {
      throw new Error(`Could not start ${program}${cwd === undefined ? "" : ` in ${cwd}`}: ${error.message}`);
    });
    child.stdin.on("error", () => {}).end(data);
    const lastOutput = readLines(child.stdout, log.info);
    const lastError = readLines(child.stderr, log.warn);
    const [code, cause] = (await once(child, "close")) as [number | null, NodeJS.Signals | null];
    if (code === 0) return lastOutput();
    throw new Error([`The command ${describeExit(code, cause)}`, lastError() ?? []].flat().join(": "));
  } finally {
    clearTimeout(timer);
    attemptEnded(run).removeEventListener("abort", kill);
    kill();
    guard.dismiss();
  }
}

/** Returns a function that gives the last line that was not blank. Unlike readline, it bounds a line without an end. */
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
  stream.on("end", () => emit(partial));
  return () => last;
}

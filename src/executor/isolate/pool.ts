import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { startProcess } from "../../runtime/own-files.js";
import { clearTimeout, setTimeout } from "../../runtime/timers.js";
import type { Attempt } from "../attempt.js";
import { CutResult, type Failure } from "../output.js";
import { describeExit, OWN_GROUP, signalGroup } from "../process-group.js";
import { PermanentError, PostponeError, WaitForSteps } from "../run.js";
import type { Task } from "../task.js";
import { type FromChild, REPORTS_FD, type ToChild } from "./messages.js";

/** How long an aborted task has to end by itself. */
const GRACE = 2000;
const IDLE_LIFE = 90_000;

type Ending = Extract<FromChild, { type: "succeeded" | "failed" }>;

/** The child processes of isolated tasks: one for each running attempt, kept a while for the next. */
export class IsolatePool {
  private readonly children = new Set<Child>();

  async run(task: Task, attempt: Attempt, hasContext: boolean): Promise<unknown> {
    const file = task.isolate!.file!;
    attempt.signal.throwIfAborted();
    const ending = await (this.idleChild(file) ?? this.spawn(file)).run(attempt, hasContext);
    if (ending.type === "failed") {
      const error = revive(ending.failure);
      if (ending.interrupts) attempt.interrupt(error);
      throw error;
    }
    const { result } = ending;
    return result && (result.cut ? new CutResult(result.json) : JSON.parse(result.json));
  }

  close(): void {
    for (const child of this.children) child.kill();
  }

  private idleChild(file: string): Child | undefined {
    return [...this.children].find((child) => child.idle && child.file === file);
  }

  private spawn(file: string): Child {
    const child = new Child(file);
    this.children.add(child);
    void child.exited.then(() => this.children.delete(child));
    return child;
  }
}

function revive({ error, permanent, delay, waitFor }: Failure): Error {
  if (waitFor) return new WaitForSteps(waitFor);
  if (delay !== undefined) return new PostponeError(`${delay}ms`, error.message);
  return Object.assign(permanent ? new PermanentError() : new Error(), { stack: undefined }, error);
}

class Child {
  /** Resolves when it has ended and all that it reported has been read. */
  readonly exited: Promise<void>;
  private readonly process: ChildProcess;
  private current: { attempt: Attempt; end(ending: Ending): void } | undefined;
  private dying = false;
  private killTimer: NodeJS.Timeout | undefined;

  constructor(readonly file: string) {
    this.process = startProcess("executor/isolate/main.js", [file, String(process.pid)], {
      ...OWN_GROUP,
      stdio: ["ignore", "inherit", "inherit", "ipc", "pipe"],
    });
    this.exited = new Promise<string>((resolve) => {
      this.process.on("error", (error) => resolve(`could not start: ${error.message}`));
      this.process.on("close", (code, signal) => resolve(describeExit(code, signal)));
    }).then((how) => {
      clearTimeout(this.killTimer);
      const error = { name: "Error", message: `The task's process ${how}` };
      this.current?.end({ type: "failed", failure: { error }, fatal: true });
    });
    // Takes with it whatever the task started.
    this.process.on("exit", () => this.kill());
    const reports = this.process.stdio?.[REPORTS_FD] as Readable | undefined;
    if (reports) createInterface(reports).on("line", (line) => this.hear(line));
  }

  get idle(): boolean {
    return !this.current && !this.dying;
  }

  async run(attempt: Attempt, hasContext: boolean): Promise<Ending> {
    const { signal, dispatch } = attempt;
    const abort = (): void => {
      const { name, message } = signal.reason as Error;
      this.send({ type: "abort", name, message });
      this.killAfter(GRACE);
    };
    clearTimeout(this.killTimer);
    signal.addEventListener("abort", abort);
    const ending = await new Promise<Ending>((end) => {
      this.current = { attempt, end };
      this.send({ type: "run", dispatch, hasContext });
    });
    signal.removeEventListener("abort", abort);
    if (signal.aborted || (ending.type === "failed" && ending.fatal)) {
      // Nothing of a stopped attempt may go on once it has been reported.
      this.kill();
      await this.exited;
    } else this.killAfter(IDLE_LIFE);
    this.current = undefined;
    return ending;
  }

  kill(): void {
    this.dying = true;
    signalGroup(this.process, "SIGKILL");
  }

  private killAfter(milliseconds: number): void {
    clearTimeout(this.killTimer);
    this.killTimer = setTimeout(() => this.kill(), milliseconds).unref();
  }

  private send(message: ToChild): void {
    // If this fails the process is gone, which is reported when it closes.
    if (this.process.connected) this.process.send(message, () => {});
  }

  private hear(line: string): void {
    if (!this.current) return;
    const { attempt } = this.current;
    let message: FromChild;
    try {
      message = JSON.parse(line) as FromChild;
    } catch {
      // Half a line, from a process that was killed while writing.
      return;
    }
    if (message.type === "log") attempt.log(message.level, message.text);
    else if (message.type === "progress") attempt.progress(message.progress);
    else if (message.type === "state") attempt.saveState(message.state);
    else if (message.type === "ask") {
      const { serial, question } = message;
      void attempt.ask(question).then((reply) => this.send({ type: "answer", serial, reply }));
    } else this.current.end(message);
  }
}

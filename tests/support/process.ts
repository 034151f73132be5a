import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { fileURLToPath } from "node:url";
import { afterThisProcess } from "./cleanup.js";

export { tempDir } from "./cleanup.js";
export { freePort } from "./ports.js";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export interface ProcessOptions {
  /** Added to this process's environment, from which every CARILLON_ variable is first taken out. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Written to standard input, which is then closed. Without it, standard input stays open. */
  input?: string;
  user?: { uid: number; gid: number };
  /** What the child is sent if this process ends first. SIGKILL by default. */
  orphanSignal?: NodeJS.Signals;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  output: string;
}

/** A child process with its output. It never outlives this process. */
export class TestProcess {
  stdout = "";
  stderr = "";
  /** Both streams, in order of arrival. */
  output = "";
  running = true;
  /** Resolves when the process has ended and all its output is in. */
  readonly exited: Promise<Exit>;
  readonly child: ChildProcessWithoutNullStreams;
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly command: string,
    args: string[],
    { env, cwd, input, user, orphanSignal = "SIGKILL" }: ProcessOptions = {},
  ) {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("CARILLON_"));
    this.child = spawn(command, args, { env: { ...Object.fromEntries(inherited), ...env }, cwd, ...user });
    if (this.child.pid !== undefined) {
      // SIGCONT lets a frozen child act on the signal.
      const script = 'kill -s "$1" "$2"; kill -s CONT "$2"';
      this.child.once("exit", afterThisProcess(script, orphanSignal.slice("SIG".length), String(this.child.pid)));
    }
    for (const stream of ["stdout", "stderr"] as const) {
      this.child[stream].setEncoding("utf8").on("data", (text: string) => this.record(stream, text));
    }
    this.child.on("error", (error) => this.record("stderr", `${error.message}\n`));
    // A child may exit without reading its input.
    this.child.stdin.on("error", () => {});
    if (input !== undefined) this.child.stdin.end(input);
    this.exited = new Promise((resolve) => {
      this.child.once("close", (code, signal) => {
        this.running = false;
        this.changes.emit("change");
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr, output: this.output });
      });
    });
  }

  get pid(): number {
    return this.child.pid!;
  }

  /** Every complete line so far that is a JSON object: those of standard error, then those of standard output. */
  get logs(): Record<string, any>[] {
    return [this.stderr, this.stdout]
      .flatMap((text) => text.split("\n").slice(0, -1))
      .filter((line) => line.startsWith('{"'))
      .map((line) => JSON.parse(line));
  }

  /** The first match in the output from offset `from`. Rejects, with the output, if the process ends without one. */
  async waitFor(pattern: RegExp, { from = 0, timeout = 80_000 } = {}): Promise<RegExpMatchArray> {
    const signal = AbortSignal.timeout(timeout);
    for (;;) {
      const match = this.output.slice(from).match(pattern);
      if (match) return match;
      if (!this.running || signal.aborted) {
        const what = this.running ? `ran for ${timeout} ms` : "ended";
        throw new Error(`${this.command} ${what} without printing ${pattern}. It printed:\n${this.output}`);
      }
      await once(this.changes, "change", { signal }).catch(() => {});
    }
  }

  /** Sends a signal and does not wait, as for SIGSTOP and SIGCONT. */
  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  /** Sends a signal and waits for the end. */
  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<Exit> {
    this.signal(signal);
    return this.exited;
  }

  private record(stream: "stdout" | "stderr", text: string): void {
    this[stream] += text;
    this.output += text;
    this.changes.emit("change");
  }
}

/** Takes out what `npm test` and vitest have set. npm's own variables would point a nested npm at this checkout. */
export const USERS_ENVIRONMENT = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) => (/^(npm_|VITEST|NODE_ENV$)/.test(name) ? [[name, undefined]] : [])),
  ),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  // Without it, Prisma's command asks its makers for news.
  CHECKPOINT_DISABLE: "1",
};

/** Runs a command as a user would, and resolves to its standard output. Rejects, with all its output, if it fails. */
export async function succeed(cwd: string, command: string, ...args: string[]): Promise<string> {
  const exit = await new TestProcess(command, args, { cwd, env: USERS_ENVIRONMENT, input: "" }).exited;
  if (exit.code !== 0) throw new Error(`${[command, ...args].join(" ")} failed:\n${exit.output}`);
  return exit.stdout;
}

const nodeProcesses = new Set<TestProcess>();

/** Starts `node ARGS`. */
export function startNode(args: string[], options?: ProcessOptions): TestProcess {
  const started = new TestProcess(process.execPath, args, options);
  nodeProcesses.add(started);
  void started.exited.then(() => nodeProcesses.delete(started));
  return started;
}

/** Starts `carillon ARGS` from dist/. */
export function startCli(args: string[], options?: ProcessOptions): TestProcess {
  return startNode([CLI, ...args], options);
}

/** Runs `carillon ARGS` to its end. */
export function runCli(args: string[], options?: ProcessOptions): Promise<Exit> {
  return startCli(args, { input: "", ...options }).exited;
}

/** Kills whatever `startNode` and `startCli` have running, as in `afterEach(killProcesses)`. Servers stay. */
export async function killProcesses(): Promise<void> {
  await Promise.all([...nodeProcesses].map((started) => started.kill()));
}

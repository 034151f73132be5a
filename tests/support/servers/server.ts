import { chownSync, existsSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { freePort, type ProcessOptions, tempDir, TestProcess } from "../process.js";

export type Settings = Record<string, string | number | boolean>;

export interface Server {
  readonly url: string;
  readonly port: number;
  /** Changes at each start. */
  readonly pid: number;
  /** What the server has printed since it last started. */
  readonly output: string;
  /** Ends the server for good and removes its data. Safe to repeat. */
  stop(): Promise<void>;
  /** Shuts down in good order and keeps the data. */
  shutDown(): Promise<void>;
  /** kill -9; keeps the data. */
  crash(): Promise<void>;
  /** Starts again after `shutDown` or `crash`, on the same port and data. */
  start(): Promise<void>;
  /** `shutDown`, then `start`. */
  restart(): Promise<void>;
}

export interface DatabaseServer extends Server {
  /** The URL of a new, empty database. */
  createDatabase(): Promise<string>;
}

export interface Recipe {
  folder: string;
  launch(port: number): TestProcess;
  url(port: number): string;
  /** Printed once the port is bound, so that nothing is ever sent to a stranger who won it. */
  readyLine: RegExp;
  /** Rejects unless this very server answers. */
  verify(port: number): Promise<unknown>;
  shutDownSignal: NodeJS.Signals;
  /** The quickest end that leaves nothing behind outside the folder. */
  discardSignal: NodeJS.Signals;
}

const NOBODY = { uid: 65534, gid: 65534 };
const PORT_ATTEMPTS = 5;

export const IS_ROOT = process.getuid?.() === 0;

/** A folder and process options for a server that refuses to run as root. */
export function unprivilegedHome(): ProcessOptions & { cwd: string } {
  const cwd = tempDir();
  if (!IS_ROOT) return { cwd };
  chownSync(cwd, NOBODY.uid, NOBODY.gid);
  return { cwd, user: NOBODY };
}

export async function runToSuccess(command: string, args: string[], options?: ProcessOptions): Promise<void> {
  const { code, output } = await new TestProcess(command, args, options).exited;
  if (code !== 0) throw new Error(`${command} failed:\n${output}`);
}

/** PostgreSQL's backends would otherwise finish their statements after the crash. Only Linux lists children. */
function killChildrenOf(pid: number): void {
  const list = `/proc/${pid}/task/${pid}/children`;
  if (!existsSync(list)) return;
  for (const child of readFileSync(list, "utf8").match(/\d+/g) ?? []) process.kill(Number(child), "SIGKILL");
}

class ManagedServer implements Server {
  private process: TestProcess | undefined;

  constructor(
    private readonly recipe: Recipe,
    readonly port: number,
  ) {}

  get url(): string {
    return this.recipe.url(this.port);
  }

  get pid(): number {
    return this.process!.pid;
  }

  get output(): string {
    return this.process!.output;
  }

  async start(): Promise<void> {
    if (this.process?.running) return;
    this.process = this.recipe.launch(this.port);
    try {
      await this.process.waitFor(this.recipe.readyLine);
      await this.recipe.verify(this.port);
    } catch (error) {
      await this.end(this.recipe.discardSignal);
      throw error;
    }
  }

  shutDown(): Promise<void> {
    return this.end(this.recipe.shutDownSignal);
  }

  async crash(): Promise<void> {
    if (!this.process?.running) return;
    // Frozen first, so that it neither reaps nor replaces the children.
    this.process.signal("SIGSTOP");
    killChildrenOf(this.pid);
    await this.process.kill();
  }

  async restart(): Promise<void> {
    await this.shutDown();
    await this.start();
  }

  async stop(): Promise<void> {
    await this.end(this.recipe.discardSignal);
    await rm(this.recipe.folder, { recursive: true, force: true });
  }

  private async end(signal: NodeJS.Signals): Promise<void> {
    this.process?.signal("SIGCONT");
    await this.process?.kill(signal);
  }
}

export async function startServer(recipe: Recipe): Promise<Server> {
  for (let attempt = 1; ; attempt++) {
    const server = new ManagedServer(recipe, await freePort());
    try {
      await server.start();
      return server;
    } catch (error) {
      if (attempt < PORT_ATTEMPTS && /address (already )?in use/i.test(String(error))) continue;
      await server.stop();
      throw error;
    }
  }
}

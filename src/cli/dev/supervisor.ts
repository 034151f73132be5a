/**
 * Reloading. The scheduler and the tasks run in a child process, since only a new process is rid of the old modules and
 * of what they opened. After a change a second child loads the files, and takes the first one's place only if it could.
 */
import { relative, resolve } from "node:path";
import { Loop } from "../../runtime/loop.js";
import { note } from "../kit/output.js";
import { serve } from "../kit/serve.js";
import { loggerFor } from "../kit/settings.js";
import { Child } from "./child.js";
import type { FromChild } from "./messages.js";
import type { DevFlags } from "./run.js";
import { findModules, WatchedFiles } from "./watched-files.js";

const POLL = 200;
const POLL_WHILE_BROKEN = 500;

class Supervisor {
  /** The child that has the store and the port, or was the last to be told to take them. */
  private current: Child | undefined;
  /** The child that is loading the files, or waiting for `current` to stop. */
  private next: Child | undefined;
  private readonly files = new WatchedFiles();
  /** While loading fails it is not known what the files import, so any module in the folder may be the remedy. */
  private suspects: WatchedFiles | undefined;
  /** Where the first child listened. Later ones do too, so that an open dashboard goes on working. */
  private listen: string | undefined;
  private readonly unsettled = new Set<string>();

  constructor(
    paths: string[],
    private readonly end: (code: number) => void,
  ) {
    this.files.add(paths);
    this.load();
  }

  /** Reloads once a round finds no more changes, so that saving many files reloads once. */
  async poll(): Promise<number> {
    const { suspects } = this;
    const suspected = suspects ? [...suspects.takeNew(await findModules(".")), ...suspects.takeChanged()] : [];
    const changed = [...this.files.takeChanged(), ...suspected];
    for (const path of changed) this.unsettled.add(relative(".", path));
    if (changed.length === 0 && this.unsettled.size > 0) {
      const [first, ...others] = this.unsettled;
      note(`Reloading, since ${first}${others.length > 0 ? ` and ${others.length} more` : ""} changed`);
      this.unsettled.clear();
      this.load();
    }
    return this.suspects ? POLL_WHILE_BROKEN : POLL;
  }

  async stop(): Promise<void> {
    this.dropNext();
    await this.current?.stop();
  }

  kill(): void {
    this.dropNext();
    this.current?.kill();
  }

  private dropNext(): void {
    this.next?.kill();
    this.next = undefined;
  }

  private load(): void {
    this.dropNext();
    this.suspects = undefined;
    const child: Child = new Child((message) => this.hear(child, message));
    this.next = child;
    void child.exited.then((code) => this.afterExit(child, code));
  }

  private hear(child: Child, message: FromChild): void {
    if (message.type === "imported") this.files.add(message.files);
    else if (message.type === "loaded") void this.replaceCurrent(child);
    else this.listen = message.listen;
  }

  private async replaceCurrent(child: Child): Promise<void> {
    await this.current?.stop();
    if (this.next !== child) return;
    [this.current, this.next] = [child, undefined];
    child.send({ type: "start", listen: this.listen });
  }

  private async afterExit(child: Child, code: number): Promise<void> {
    if (child.dismissed) return;
    // A fault at the first start is one in the command, and a child that had started was ended by a signal or a task.
    if (this.listen === undefined || child.started) return this.end(code);
    if (this.next === child) this.next = undefined;
    const suspects = new WatchedFiles();
    suspects.add(await findModules("."));
    if (this.next) return;
    this.suspects = suspects;
    const isRunning = this.current?.started && !this.current.dismissed;
    note(`${isRunning ? "The last version goes on running" : "Nothing runs"} until this is mended`);
  }
}

export async function superviseDev(path: string, flags: DevFlags): Promise<void> {
  const logger = await loggerFor(flags);
  await serve(logger, async (stopping) => {
    const paths = [path, flags.jobs ?? []].flat().map((each) => resolve(each));
    const supervisor = new Supervisor(paths, (code) => {
      // A terminal's Ctrl-C also reaches a child that is still loading, which is no failure.
      if (!stopping.signal.aborted) process.exitCode = code;
      stopping.abort();
    });
    process.on("exit", () => supervisor.kill());
    const polling = new Loop({ duty: "watch the files", logger, pass: () => supervisor.poll() });
    return { stop: () => polling.stop().then(() => supervisor.stop()) };
  });
}

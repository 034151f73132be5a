import { type ChildProcess, fork } from "node:child_process";
import { SystemClock } from "../../runtime/clock.js";
import { EXIT } from "../kit/run.js";
import { type FromChild, SUPERVISED, type ToChild } from "./messages.js";

/** How long past its drain timeout a child may take to stop. After that a task must be blocking it. */
const STOP_GRACE = 15_000;

/** The same command again, in a process of its own. */
export class Child {
  readonly exited: Promise<number>;
  /** It has been told to stop, or killed. */
  dismissed = false;
  started = false;
  private drainTimeout = 0;
  private readonly process: ChildProcess;

  constructor(hear: (message: FromChild) => void) {
    this.process = fork(process.argv[1]!, process.argv.slice(2), { env: { ...process.env, [SUPERVISED]: "1" } });
    this.process.on("message", (message: { carillon?: FromChild } | null) => {
      // Tasks and their libraries may use the channel too, as for a process manager.
      if (!message?.carillon) return;
      if (message.carillon.type === "started")
        [this.started, this.drainTimeout] = [true, message.carillon.drainTimeout];
      hear(message.carillon);
    });
    this.exited = new Promise((done) => this.process.on("exit", (code) => done(code ?? EXIT.failed)));
  }

  send(message: ToChild): void {
    // If this fails the process is gone, which `exited` reports.
    this.process.send(message, () => {});
  }

  async stop(): Promise<void> {
    this.dismissed = true;
    this.send({ type: "stop" });
    const cancel = new SystemClock().after(this.drainTimeout + STOP_GRACE, () => this.kill());
    await this.exited;
    cancel();
  }

  kill(): void {
    this.dismissed = true;
    this.process.kill("SIGKILL");
  }
}

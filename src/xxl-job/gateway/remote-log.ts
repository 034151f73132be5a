import { z } from "zod";
import type { Attempt } from "../../executor/attempt.js";
import { backoff } from "../../runtime/backoff.js";
import { performance } from "../../runtime/timers.js";
import type { Client } from "./client.js";
import { logRequest } from "./protocol.js";

/** An executor that keeps no logs may print an error for each request, so one that refuses is asked ever less often. */
const LONGEST_PAUSE = 30_000;

const contentSchema = z.object({ toLineNum: z.number(), logContent: z.string() });

/**
 * Copies a run's log from its instance. The lines depend on the instance's file alone, so a gateway that takes over numbers
 * them as the last one did, and none is stored twice.
 */
export class RemoteLog {
  /** The log has xxl-job-core's line for the end of a run, so a callback is on its way. */
  hasEnded = false;
  private firstLine: string | undefined;
  private linesRead = 0;
  private refusals = 0;
  /** In monotonic time. */
  private notBefore = 0;
  private isTooLarge = false;

  constructor(
    private readonly client: Client,
    private readonly attempt: Attempt,
  ) {}

  get exists(): boolean {
    return this.linesRead > 0;
  }

  async read({ isLast }: { isLast: boolean }): Promise<void> {
    if (this.isTooLarge || (performance.now() < this.notBefore && !isLast)) return;
    const answer = await this.client.call("log", logRequest(this.attempt.dispatch, this.linesRead + 1));
    this.refusals = answer.kind === "refused" ? this.refusals + 1 : 0;
    if (this.refusals > 0) this.notBefore = performance.now() + backoff(this.refusals, 500, LONGEST_PAUSE);
    this.isTooLarge = answer.kind === "too-large";
    if (this.isTooLarge) this.attempt.log("warn", `The rest of the log is only on the instance: ${answer.message}`);
    const content = contentSchema.safeParse(answer.content).data;
    // With no lines, xxl-job-core puts an error's text in their place.
    if (!content || content.toLineNum === 0 || content.logContent === "") return;

    const lines = content.logContent.replace(/\r?\n$/, "").split(/\r?\n/);
    // Some executors answer with the whole log, whichever line was asked for.
    const fresh = lines[0] === this.firstLine ? lines.slice(this.linesRead) : lines;
    this.firstLine ??= lines[0];
    this.linesRead += fresh.length;
    // XXL-JOB shows logs as HTML, so its executors break lines with a tag.
    for (const text of fresh.flatMap((line) => line.split("<br>"))) {
      this.attempt.log("info", text);
      this.hasEnded ||= text.startsWith("----------- xxl-job job execute end(");
    }
  }
}

import type { Events } from "../../model/events.js";
import { isFailure, type Run } from "../../model/run.js";
import type { Api } from "../../operations/api.js";
import type { Job } from "../../operations/jobs/view.js";
import type { Logger } from "../../runtime/logger.js";
import { listJobs } from "../job-format.js";
import { plural, print } from "../kit/output.js";
import { logLine, outcomeOf } from "../run-format.js";

const JOBS_SHOWN = 30;
/** Past this many runs waiting to be printed, further ones are only counted. */
const MOST_WAITING = 1000;

function headline(run: Run, retrying: boolean): string {
  const attempt = retrying ? run.attempts.at(-1) : undefined;
  const at = (attempt ?? run).finishedAt ?? run.scheduledAt;
  return `${at.slice(11)} ${outcomeOf(run, attempt)}${retrying ? " (will be retried)" : ""}`;
}

/** The narrator tells how each run ended, so the log need not say it again. */
export function withoutFailures(logger: Logger): Logger {
  return {
    debug: logger.debug.bind(logger),
    info: logger.info.bind(logger),
    warn: (fields, message) =>
      "state" in fields && isFailure(String(fields.state)) ? undefined : logger.warn(fields, message),
    error: logger.error.bind(logger),
  };
}

/** Prints the jobs, and then each attempt as it ends, with its log. */
export class Narrator {
  private open!: () => void;
  private told = new Promise<void>((resolve) => (this.open = resolve));
  private waiting = 0;
  private untold = 0;

  /** Runs that end before `begin` are told after it. */
  follow(api: Api, events: Events): void {
    events.on("run:finished", (run) => this.tell(api, run, false));
    events.on("run:retrying", (run) => this.tell(api, run, true));
  }

  async begin(jobs: Job[], greeting: string): Promise<void> {
    const none = 'No jobs yet. Give a task a schedule, as in task("hello", { every: "5s" }, …), or add --jobs FILE.';
    print(jobs.length === 0 ? none : await listJobs(jobs.slice(0, JOBS_SHOWN)));
    if (jobs.length > JOBS_SHOWN) print(`and ${plural(jobs.length - JOBS_SHOWN, "more job")}`);
    print(`\n${greeting}\n`);
    this.open();
  }

  finished(): Promise<void> {
    return this.told;
  }

  private tell(api: Api, run: Run, retrying: boolean): void {
    if (this.waiting >= MOST_WAITING) {
      this.untold++;
      return;
    }
    this.waiting++;
    this.told = this.told.then(async () => {
      // Retention may have taken the run already; how it ended is still worth telling.
      const log = await api.runs.logs(run).catch(() => []);
      const attempt = run.attempts.at(-1)?.attempt;
      const lines = log.filter((entry) => entry.attempt === attempt).map((entry) => `  ${logLine(entry)}`);
      print([headline(run, retrying), ...lines].join("\n"));
      if (--this.waiting > 0 || this.untold === 0) return;
      print(`and ${plural(this.untold, "more run")}; see carillon runs`);
      this.untold = 0;
    });
  }
}

/** Says an XXL-JOB schedule as a trigger. XXL-JOB's cron is a copy of Quartz's, so it differs from Carillon's where that does. */
import { mustFit, Unsupported } from "../../importing/unsupported.js";
import { CarillonError } from "../../model/errors.js";
import { type TriggerInput, triggerSchema } from "../../model/trigger.js";
import { causeOf, describeDifference, firstDifference } from "../../quartz/differences.js";
import { type Plan, YEAR } from "../../quartz/fire-times.js";
import { formatInstant } from "../../quartz/java/time.js";
import { formatDuration } from "../../time/duration.js";
import { compileSchedule, type Schedule } from "../../time/index.js";
import { nameQuartzWeekdays } from "../../time/numbered-weekdays.js";
import type { XxlJob } from "./tables.js";

/** The name of the trigger that has a job's own schedule. */
export const SCHEDULE = "schedule";

export type Note = (text: string) => void;

export class Schedules {
  /** By expression, since many jobs share one and comparing a year of fires takes time. */
  private readonly differences = new Map<string, string | undefined>();

  constructor(
    /** Of the admin's JVM. */
    private readonly zone: string | undefined,
    private readonly now: number,
  ) {}

  /** Undefined for a job that has no schedule. Throws `Unsupported`. */
  triggerOf(job: XxlJob, note: Note): TriggerInput | undefined {
    const { scheduleType } = job;
    if (scheduleType === "NONE") return undefined;
    const misfire = job.misfire === "FIRE_ONCE_NOW" ? "once" : "skip";
    if (scheduleType === "CRON") return { name: SCHEDULE, ...this.cron(job, note), misfire };
    if (scheduleType === "FIX_RATE") return { name: SCHEDULE, ...fixedRate(job), misfire };
    throw new Unsupported(`the type ${scheduleType} is unknown`);
  }

  private cron({ id, schedule: expression, isRunning, nextAt }: XxlJob, note: Note): TriggerInput {
    const { zone, now } = this;
    if (zone === undefined) {
      const advice = "say which that is with --zone, such as --zone Asia/Shanghai";
      throw new CarillonError(
        "invalid",
        `XXL-JOB reads the cron of job ${id} in the zone of its admin's JVM; ${advice}`,
      );
    }
    const fields = expression.split(/\s+/);
    // Five would be taken as Unix's dialect, though XXL-JOB never fires them.
    if (fields.length < 6) throw new Unsupported(`"${expression}" lacks fields`);
    const trigger = { cron: nameQuartzWeekdays(fields.join(" ")), timeZone: zone };
    mustFit(triggerSchema, trigger);
    const schedule = compileSchedule(trigger, { anchor: now });
    if (schedule.next(now) === null) throw new Unsupported(`"${expression}" never fires again`);
    if (isRunning && nextAt > 0 && schedule.next(nextAt - 1) !== nextAt) {
      note(
        `XXL-JOB has stored the next fire ${formatInstant(nextAt)}, which "${expression}" lacks in ${zone}; is the zone right?`,
      );
    }
    if (!this.differences.has(trigger.cron)) this.differences.set(trigger.cron, this.compare(trigger, schedule));
    const difference = this.differences.get(trigger.cron);
    if (difference) note(difference);
    return trigger;
  }

  private compare({ cron, timeZone }: { cron: string; timeZone: string }, schedule: Schedule): string | undefined {
    const timing = { kind: "cron", expression: cron.toUpperCase() } as const;
    const plan: Plan = { timing, zone: timeZone, start: 0, end: Infinity, calendars: [] };
    const found = firstDifference(plan, schedule, { from: this.now, until: this.now + YEAR });
    return found && describeDifference("XXL-JOB", { ...found, cause: causeOf(plan, found) });
  }
}

function fixedRate({ schedule, isRunning, nextAt }: XxlJob): TriggerInput {
  if (!/^\d{1,9}$/.test(schedule) || Number(schedule) === 0)
    throw new Unsupported(`"${schedule}" is not a number of seconds`);
  // It keeps its beat, where a trigger with no start would fire as soon as it is applied.
  const startAt = isRunning && nextAt > 0 ? formatInstant(nextAt) : undefined;
  return { every: formatDuration(Number(schedule) * 1000), startAt };
}

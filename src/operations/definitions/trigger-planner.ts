/** Reads what `planTriggers` needs to know of some jobs, and calls it for each. */
import type { Calendar } from "../../model/calendar.js";
import { Pacer } from "../../runtime/pacer.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames } from "../../store/jobs/definitions.js";
import { readPausedGroups } from "../../store/jobs/paused-groups.js";
import { readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import { readEarlierFires } from "./earlier-fires.js";
import { requireCalendars } from "./plan-calendars.js";
import { isEdit, type JobPlan } from "./plan-job.js";
import { pausesOf, planTriggers, type TriggerContext } from "./plan-triggers.js";
import type { PlanOptions } from "./request.js";

/** Serves one write, and reads each calendar and the paused groups once for all its slices. */
export class TriggerPlanner implements TriggerContext {
  readonly now: number;
  readonly calendars: Map<string, Calendar>;
  readonly oldCalendars = new Map<string, Calendar>();
  private paused: Promise<ReadonlySet<string>> | undefined;

  /** `given` are the calendars that the write changes. They must not be stored until all jobs are planned. */
  constructor(
    private readonly session: Session,
    private readonly options: PlanOptions,
    given: Calendars,
  ) {
    this.now = options.now;
    this.calendars = new Map(given);
  }

  pausedGroups(): Promise<ReadonlySet<string>> {
    return (this.paused ??= readPausedGroups(this.session));
  }

  /** Gives each plan its `oldTriggers` and `triggers`. */
  async plan(rewritten: JobPlan[]): Promise<void> {
    const { session, now } = this;
    const { lock } = this.options;
    const pausedGroups = await this.pausedGroups();
    await this.readCalendarsOf(rewritten);
    const rows = await readTriggers(
      session,
      rewritten.flatMap(({ old }) => (old ? [old.id] : [])),
      lock,
    );
    // A job with no row has had no trigger lately, so only a start in the past can meet an earlier job's fires.
    const mayRepeat = rewritten
      .filter(isEdit)
      .filter(({ old, after, initial }) => old ?? initial ?? after!.triggers.some(({ at }) => at));
    const earlier = await readEarlierFires(
      session,
      mayRepeat.flatMap(({ after }) => after ?? []),
      now,
    );
    const pacer = new Pacer();
    for (const plan of rewritten) {
      if (pacer.isDue) await pacer.rest();
      const { row, before, after, initial, path } = plan;
      if (row.calendars) await requireCalendars(session, plan, this);
      const paused = pausesOf(row, pausedGroups);
      plan.oldTriggers = rows.get(row.id) ?? [];
      const job = plan.old?.definition ? plan.old : row;
      const spent = before && after ? await spentDelays(session, before, plan.oldTriggers) : [];
      const earlierFires = after && earlier.get(after);
      plan.triggers = planTriggers(
        {
          job,
          before,
          after: after?.triggers ?? [],
          rows: plan.oldTriggers,
          spent,
          earlierFires,
          paused,
          initial,
          path,
        },
        this,
      );
      // Only an edit adds triggers, and its row is a new object.
      if (row !== plan.old) row.last_trigger = plan.triggers.lastNumber;
    }
  }

  private async readCalendarsOf(plans: JobPlan[]): Promise<void> {
    // A job's row says whether it uses a calendar, which saves going through the triggers of most jobs.
    const excluding = plans.filter(({ old, row }) => old?.calendars ?? row.calendars);
    const triggers = excluding.flatMap(({ before, after }) => [
      ...(before?.triggers ?? []),
      ...(after?.triggers ?? []),
    ]);
    const unread = calendarNames(triggers).filter((name) => !this.oldCalendars.has(name));
    for (const [name, calendar] of await readCalendars(this.session, unread)) {
      this.oldCalendars.set(name, calendar);
      if (!this.calendars.has(name)) this.calendars.set(name, calendar);
    }
  }
}

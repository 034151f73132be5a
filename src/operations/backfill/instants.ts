/** Which instants a backfill is to run. They are found a page at a time, so memory does not grow with the range. */
import TinyQueue from "tinyqueue";
import { CarillonError } from "../../model/errors.js";
import { jobLabel } from "../../model/fields.js";
import { fireOfRun, triggerOfRun } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";
import { atField } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames } from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { JobHistory, PlacedTrigger, Version } from "../../store/jobs/versions.js";
import { type BackfillPlan, INSTANTS_PER_PAGE, type Slot } from "../../store/runs/backfills.js";
import { readTriggeredRuns } from "../../store/runs/of-job.js";
import type { Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { parseDuration } from "../../time/duration.js";
import { compileSchedule, type Schedule } from "../../time/index.js";

/** One trigger's instants in (after, until]. */
interface TriggerRange {
  schedule: Schedule;
  after: number;
  until: number;
  trigger: number;
}

export interface Instants {
  ranges: TriggerRange[];
  triggers: BackfillPlan["triggers"];
  count: number;
  /** How many more lie in the range, but have yet to be fired by their trigger. */
  owed: number;
}

/** Fills each time in which the job did not exist with its present version, marked as `assumed`. */
function withoutGaps(versions: Version[]): (Version & { assumed?: true })[] {
  const present = versions.at(-1)!;
  return versions.flatMap((version, i) => {
    const from = versions[i - 1]?.until ?? -Infinity;
    return from < version.from ? [{ ...present, from, until: version.from, assumed: true }, version] : [version];
  });
}

/** With `backTo`, an interval with no `startAt` or `repeat` is extended back to then in whole steps. */
function scheduleOf(trigger: PlacedTrigger, calendars: Calendars, backTo: number | undefined): Schedule {
  const { spec } = trigger;
  const context = contextOf(trigger, calendars);
  if (backTo !== undefined && spec.every && !spec.startAt && spec.repeat === undefined) {
    const step = parseDuration(spec.every);
    const anchor = context.anchor - Math.max(0, Math.ceil((context.anchor - backTo) / step)) * step;
    return compileSchedule(spec, { anchor, calendars });
  }
  return atField(["triggers", spec.name], () => compileSchedule(spec, context));
}

/**
 * Uses the schedule that was in force at each time, so that a day which ran under an older schedule is not run again.
 */
export async function findInstants(
  session: Session,
  job: JobRow,
  { versions, present }: JobHistory,
  { from, to }: { from: number; to: number },
): Promise<Instants> {
  const timed = ({ spec }: PlacedTrigger): boolean => !spec.dependsOn && !spec.delay;
  const label = jobLabel(keyOf(job));
  if (!versions.some((version) => version.triggers.some(timed))) {
    const hint = versions.at(-1)!.triggers.some(({ spec }) => spec.dependsOn)
      ? "; backfill the jobs that it depends on"
      : "";
    throw new CarillonError("invalid", `${label} has no trigger with instants of its own${hint}`);
  }
  const calendars = await readCalendars(session, calendarNames(versions.flatMap((each) => each.definition.triggers)));
  const found: Instants = { ranges: [], triggers: [], count: 0, owed: 0 };
  const positions = new Map<number, number>();
  const pacer = new Pacer();
  for (const version of withoutGaps(versions)) {
    const after = Math.max(from - 1, version.from);
    const end = Math.min(to, version.until);
    for (const trigger of after < end ? version.triggers.filter(timed) : []) {
      if (pacer.isDue) await pacer.rest();
      const { name, number, spec } = trigger;
      const schedule = scheduleOf(trigger, calendars, version.assumed && after);
      // Instants that the trigger has yet to fire are left to it, or they would run twice.
      const until = Math.max(after, Math.min(end, (present.get(number)?.next_at ?? Infinity) - 1));
      found.count += schedule.between(after, until).count;
      found.owed += schedule.between(until, end).count;
      const position = positions.get(number) ?? positions.size;
      positions.set(number, position);
      found.triggers[position] = { name, number, data: spec.data };
      found.ranges.push({ schedule, after, until, trigger: position });
    }
  }
  if (found.count <= LIMITS.backfill) return found;
  throw new CarillonError(
    "too-large",
    `${label} has ${found.count} instants in that range, and the limit for one backfill is ${LIMITS.backfill}; split the range`,
  );
}

/** All the instants in order, the last page shorter than the rest. */
export function* pagesOf({ ranges }: Instants): Generator<Slot[]> {
  const heads = new TinyQueue<[number, TriggerRange]>([], (a, b) => a[0] - b[0] || a[1].trigger - b[1].trigger);
  const step = (range: TriggerRange, after: number): void => {
    const next = range.schedule.next(after);
    if (next !== null && next <= range.until) heads.push([next, range]);
  };
  for (const range of ranges) step(range, range.after);
  while (heads.length > 0) {
    const page: Slot[] = [];
    while (heads.length > 0 && page.length < INSTANTS_PER_PAGE) {
      const [instant, range] = heads.pop()!;
      page.push([instant, range.trigger]);
      step(range, instant);
    }
    yield page;
  }
}

/** Leaves out the instants whose run is unfinished and, unless `all`, those whose run succeeded in every part. */
export async function needingRuns(
  session: Session,
  job: JobRow,
  { triggers, all }: Pick<BackfillPlan, "triggers" | "all">,
  slots: Slot[],
): Promise<Slot[]> {
  const rows = await readTriggeredRuns(session, job.id, slots[0]![0], slots.at(-1)![0]);
  const unsuccessful = new Set(rows.filter((row) => row.state !== "succeeded").map((row) => fireOfRun(row.id)));
  // A trigger keeps its number when it is renamed, and its name when it is rescheduled.
  const covered = new Set(
    rows
      .filter((row) => row.state === "open" || (!all && !unsuccessful.has(fireOfRun(row.id))))
      .flatMap((row) => [`${row.scheduled_at}#${triggerOfRun(row.id)}`, `${row.scheduled_at} ${row.trigger_name}`]),
  );
  if (covered.size === 0) return slots;
  return slots.filter(([instant, index]) => {
    const { number, name } = triggers[index]!;
    return !covered.has(`${instant}#${number}`) && !covered.has(`${instant} ${name}`);
  });
}

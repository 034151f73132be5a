/** Which instants a backfill is to run. They are found a page at a time, so memory does not grow with the range. */
import sql from "sql-template-tag";
import TinyQueue from "tinyqueue";
import { CarillonError } from "../../model/errors.js";
import { jobLabel } from "../../model/fields.js";
import { fireOfRun, runIdRange, triggerOfRun } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";
import { atField } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames } from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { JobHistory, PlacedTrigger, Version } from "../../store/jobs/versions.js";
import { type BackfillPlan, INSTANTS_PER_PAGE, type Slot } from "../../store/runs/backfills.js";
import type { Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { parseDuration } from "../../time/duration.js";
import { compileSchedule, type Schedule } from "../../time/index.js";

/** One trigger's instants in (after, until]. */
interface Stretch {
  schedule: Schedule;
  after: number;
  until: number;
  trigger: number;
}

export interface Instants {
  stretches: Stretch[];
  triggers: BackfillPlan["triggers"];
  count: number;
  owed: number;
}

/** Where the job did not exist it is taken to have been what it is now. */
function withoutGaps(versions: Version[]): (Version & { imagined?: true })[] {
  const present = versions.at(-1)!;
  return versions.flatMap((version, i) => {
    const from = versions[i - 1]?.until ?? -Infinity;
    return from < version.from ? [{ ...present, from, until: version.from, imagined: true }, version] : [version];
  });
}

/** An interval that only its first put has anchored goes back in the same steps, as a cron expression does. */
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

/** Each instant is the one that the job had at that time, so that a day which ran under an older schedule is not run again. */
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
  const found: Instants = { stretches: [], triggers: [], count: 0, owed: 0 };
  const positions = new Map<number, number>();
  const pacer = new Pacer();
  for (const version of withoutGaps(versions)) {
    const after = Math.max(from - 1, version.from);
    const end = Math.min(to, version.until);
    for (const trigger of after < end ? version.triggers.filter(timed) : []) {
      if (pacer.isDue) await pacer.rest();
      const { name, number, spec } = trigger;
      const schedule = scheduleOf(trigger, calendars, version.imagined && after);
      // What the trigger has yet to fire is the trigger's, or it would run twice.
      const until = Math.max(after, Math.min(end, (present.get(number)?.next_at ?? Infinity) - 1));
      found.count += schedule.between(after, until).count;
      found.owed += schedule.between(until, end).count;
      const position = positions.get(number) ?? positions.size;
      positions.set(number, position);
      found.triggers[position] = { name, number, data: spec.data };
      found.stretches.push({ schedule, after, until, trigger: position });
    }
  }
  if (found.count <= LIMITS.backfill) return found;
  throw new CarillonError(
    "too-large",
    `${label} has ${found.count} instants in that range, and the limit for one backfill is ${LIMITS.backfill}; split the range`,
  );
}

/** All the instants in order, the last page shorter than the rest. */
export function* pagesOf({ stretches }: Instants): Generator<Slot[]> {
  const heads = new TinyQueue<[number, Stretch]>([], (a, b) => a[0] - b[0] || a[1].trigger - b[1].trigger);
  const step = (stretch: Stretch, after: number): void => {
    const next = stretch.schedule.next(after);
    if (next !== null && next <= stretch.until) heads.push([next, stretch]);
  };
  for (const stretch of stretches) step(stretch, stretch.after);
  while (heads.length > 0) {
    const page: Slot[] = [];
    while (heads.length > 0 && page.length < INSTANTS_PER_PAGE) {
      const [instant, stretch] = heads.pop()!;
      page.push([instant, stretch.trigger]);
      step(stretch, instant);
    }
    yield page;
  }
}

/** Leaves out the instants whose run is unfinished and, unless `all`, those whose run succeeded in every part. */
export async function unserved(
  session: Session,
  job: JobRow,
  { triggers, all }: Pick<BackfillPlan, "triggers" | "all">,
  slots: Slot[],
): Promise<Slot[]> {
  const [low, high] = runIdRange(job.id, slots[0]![0], slots.at(-1)![0]);
  const where = sql`id > ${low} AND id < ${high} AND trigger_name IS NOT NULL`;
  const rows = await session.all<{ id: string; trigger_name: string; scheduled_at: number; state: string }>(
    sql`SELECT id, trigger_name, scheduled_at, 'open' AS state FROM {open_runs} WHERE ${where}
      UNION ALL SELECT id, trigger_name, scheduled_at, state FROM {runs} WHERE ${where}`,
  );
  const spoilt = new Set(rows.filter((row) => row.state !== "succeeded").map((row) => fireOfRun(row.id)));
  // A trigger keeps its number when it is renamed, and its name when it is rescheduled.
  const served = new Set(
    rows
      .filter((row) => row.state === "open" || (!all && !spoilt.has(fireOfRun(row.id))))
      .flatMap((row) => [`${row.scheduled_at}#${triggerOfRun(row.id)}`, `${row.scheduled_at} ${row.trigger_name}`]),
  );
  if (served.size === 0) return slots;
  return slots.filter(([instant, index]) => {
    const { number, name } = triggers[index]!;
    return !served.has(`${instant}#${number}`) && !served.has(`${instant} ${name}`);
  });
}

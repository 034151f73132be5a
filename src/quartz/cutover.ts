/** Says how to make Quartz give up, at the cut-over, exactly the triggers that were moved. */
import type { MovedTrigger } from "./convert.js";
import { quartzFires } from "./fire-times.js";
import { formatInstant } from "./java/time.js";
import { labelOf } from "./model.js";
import { literal, type Tables } from "./sources/tables.js";

const KEYS_PER_STATEMENT = 500;

/** The END_TIME with which Quartz makes every fire before the cut-over and no other. Each kind reads it differently. */
function endTimeFor({ plan, schedule, source }: MovedTrigger, cutover: number): number {
  if (plan.timing.kind === "cron") return cutover - 1;
  if (plan.timing.kind !== "daily") return cutover;
  // A daily trigger fires once more if it so much as starts looking before its end.
  const { next } = source.progress!;
  const last = schedule.between(next - 1, cutover - 1).last ?? next;
  const theirs = quartzFires(plan, cutover - 1);
  let end = schedule.between(next - 1, last - 1).last ?? next;
  for (let fire = end; fire !== Infinity; fire = theirs(fire)) end = fire;
  return end;
}

/** Both kinds of statement change nothing when run again. */
function cutoverSql(all: MovedTrigger[], tables: Tables, scheduler: string, cutover: number): string[] {
  const { dialect } = tables;
  const triggers = all.filter(({ source }) => source.progress!.scheduler === scheduler);
  const update = (change: string, condition: string, some: MovedTrigger[]): string[] => {
    const keys = some.map(({ source }) => `(${literal(source.group, dialect)}, ${literal(source.name, dialect)})`);
    return Array.from({ length: Math.ceil(keys.length / KEYS_PER_STATEMENT) }, (_, i) => {
      const list = keys.slice(i * KEYS_PER_STATEMENT, (i + 1) * KEYS_PER_STATEMENT).join(", ");
      return (
        `UPDATE ${tables.name("TRIGGERS")} SET ${change} WHERE SCHED_NAME = ${literal(scheduler, dialect)} AND ${condition}\n` +
        `  AND (TRIGGER_GROUP, TRIGGER_NAME) IN (${list});`
      );
    });
  };
  const byEnd = new Map<number, MovedTrigger[]>();
  for (const each of triggers.filter(({ source }) => source.progress!.next < cutover && !source.progress!.paused)) {
    const end = endTimeFor(each, cutover);
    if (!byEnd.has(end)) byEnd.set(end, []);
    byEnd.get(end)!.push(each);
  }
  // Quartz makes a fire that it has already stored whatever the end is, so such a trigger is paused as well.
  const firing = "TRIGGER_STATE IN ('WAITING', 'ACQUIRED', 'BLOCKED')";
  return [
    ...[...byEnd].flatMap(([end, some]) =>
      update(`END_TIME = ${end}`, `START_TIME <= ${end} AND COALESCE(END_TIME, 0) NOT BETWEEN 1 AND ${end}`, some),
    ),
    ...update("TRIGGER_STATE = 'PAUSED'", `NEXT_FIRE_TIME >= ${cutover} AND ${firing}`, triggers),
  ];
}

export function cutoverAdvice(
  triggers: MovedTrigger[],
  tables: Tables | undefined,
  cutover: number,
  now: number,
): string[] {
  const lines = ["That holds only for jobs that this file creates, so first remove any that a trial import put."];
  const stored = triggers.filter(({ source }) => source.progress);
  if (cutover <= now) {
    lines.push("That time has passed. If Quartz is still firing these triggers, put it in standby and import again.");
  }
  if (tables && stored.length > 0) {
    lines.push(
      "To stop them in Quartz, back up its tables and run the SQL below. Run it again a minute later, until it",
      "changes no row: a node that was holding a trigger writes its old end time back. Do not import again after it.",
      "",
      ...tables.schedulers.flatMap((scheduler) => cutoverSql(stored, tables, scheduler, cutover)),
      "",
    );
  }
  const [first] = triggers
    .filter(({ source }) => !source.progress)
    .map(({ source, schedule, from }) => ({ source, fire: schedule.next(from - 1)! }))
    .sort((a, b) => a.fire - b.fire);
  if (first) {
    lines.push(
      "To stop the triggers from files in Quartz, call scheduler.pauseTrigger for each, or stop the application, once",
      `their fires before the cut-over are made and before ${formatInstant(first.fire)}, when ${labelOf(first.source)} is due.`,
    );
  }
  return [...lines, "Take them out of the application's XML and code too, or its next start will schedule them again."];
}

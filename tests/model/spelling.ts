/** Writes the model's definitions as a user would. Each `spelling` of a job has the same meaning in other words. */
import {
  BACKOFF,
  childLabel,
  childWork,
  groupOf,
  type JobDefinition,
  KEY_TTL,
  type Limit,
  type OneOff,
  type Schedule,
  seconds,
  type TriggerDefinition,
  type Work,
} from "./reference/terms.js";

const START = Date.parse("2027-03-01T12:00:00Z");
const HOUR = 3_600_000;

export const textOf = (time: number) => new Date(START + time).toISOString();
export const timeOf = (time: string | Date) => +new Date(time) - START;
export const keyOf = (name: string) => ({ group: groupOf(name), name });

function instant(time: number, spelling: number) {
  if (spelling === 2) return textOf(time + 8 * HOUR).replace(".000Z", "+08:00");
  return spelling === 3 ? textOf(time).replace("T", " ").replace(".000Z", "") : textOf(time);
}

function when(schedule: Schedule, spelling: number) {
  if (schedule.kind === "dependsOn") return { dependsOn: schedule.jobs.map(keyOf), on: schedule.on };
  const zone = spelling % 2 === 1 ? { timeZone: "UTC" } : {};
  if (schedule.kind === "at") return { at: instant(schedule.time, spelling), ...zone };
  const { period } = schedule;
  const interval = spelling < 2 ? seconds(period) : `${period}ms`;
  if (schedule.kind === "delay") return { delay: interval, ...zone };
  if (schedule.kind === "every") {
    const { startAt, repeat } = schedule;
    return {
      every: interval,
      repeat,
      startAt: startAt === undefined ? undefined : instant(startAt, spelling),
      ...zone,
    };
  }
  const listed = Array.from({ length: 60_000 / period }, (_, i) => (i * period) / 1000).join();
  const stepped = period === 60_000 ? "* * * * *" : `*/${period / 1000} * * * * ?`;
  return { cron: spelling < 2 ? stepped : `${listed} * * * * ?`, ...zone };
}

function spellTrigger({ name, schedule, misfire, threshold, priority }: TriggerDefinition, spelling: number) {
  const misfires = schedule.kind === "dependsOn" ? {} : { misfire, misfireThreshold: seconds(threshold) };
  return { name, ...when(schedule, spelling), ...misfires, priority };
}

export const spellLimits = (limits: readonly Limit[] | undefined) =>
  limits?.map(({ amount, per, ...rest }) => ({
    ...rest,
    ...(per ? { rate: amount, per: seconds(per) } : { concurrency: amount }),
  }));

function policies({ maxAttempts, timeout, recover, limits }: Work) {
  const retry = maxAttempts > 1 ? { maxAttempts, backoff: seconds(BACKOFF) } : undefined;
  return { retry, timeout: timeout === undefined ? undefined : seconds(timeout), recover, limits: spellLimits(limits) };
}

const dataOf = ({ takes, fails, children, sleeps, tenant }: Work) => ({ takes, fails, children, sleeps, tenant });

export function spellJob({ name, overlap, work, triggers, description, spelling = 0 }: JobDefinition) {
  const data = dataOf(work);
  const spelled = triggers.map((trigger) => spellTrigger(trigger, spelling));
  return { ...keyOf(name), task: "work", description, overlap, data, ...policies(work), triggers: spelled };
}

export function spellOneOff({ label, group, key, replaces, in: wait, priority, work }: OneOff) {
  const data = { label, ...dataOf(work) };
  const keyTtl = key && seconds(KEY_TTL);
  const onDuplicate = key && replaces ? "replace" : undefined;
  return {
    group,
    key,
    keyTtl,
    onDuplicate,
    in: wait > 0 ? seconds(wait) : undefined,
    priority,
    data,
    ...policies(work),
  };
}

export function spellChild(parent: string, fails: number, index: number) {
  const work = childWork(fails, index);
  return { data: { label: childLabel(parent, index), ...dataOf(work) }, ...policies(work) };
}

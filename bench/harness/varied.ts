/** Schedules of many shapes and zones, such as a large installation has. */
import type { JobInput } from "carillon";
import moment from "moment-timezone";

const ZONES = Intl.supportedValuesOf("timeZone");
const DAYS = ["* * ?", "? * MON-FRI", "1/2 * ?", "? * SAT,SUN", "L * ?", "15W * ?", "? * 6#3", "* * ?"];

const zoneOf = (index: number): string => ZONES[index % ZONES.length]!;

/** One in a hundred is hourly, and the others daily or rarer. */
export function variedCron(index: number): { cron: string; timeZone: string } {
  const hour = index % 100 === 0 ? "*" : index % 23;
  return { cron: `${index % 59} ${(index * 7) % 60} ${hour} ${DAYS[index % DAYS.length]}`, timeZone: zoneOf(index) };
}

export function variedJob(index: number, group: string): JobInput {
  return { group, name: `job-${index}`, task: "idle", data: { account: index }, triggers: [variedCron(index)] };
}

/** Makes differing expressions, in every zone, that all fire next at `instant`, which is a whole second. */
export function cronsDueAt(instant: number): (index: number) => { cron: string; timeZone: string } {
  const clocks = ZONES.map((timeZone) => moment.tz(instant, timeZone).format("HH:mm:ss"));
  return (index) => {
    const [hour, minute, second] = clocks[index % ZONES.length]!.split(":").map(Number) as [number, number, number];
    const minutes = `${minute},${(minute + 10 + (index % 41)) % 60}`;
    const hours = [hour, "*", `${hour % 6}/6`][index % 3];
    return { cron: `${second} ${minutes} ${hours} * * ?`, timeZone: zoneOf(index) };
  };
}

/** What processes have used, from Linux's /proc. Elsewhere the figures are NaN, and are left out of the tables. */
import { readFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;

/** Processes by the part that they play, such as "scheduler". */
export type Roles = Record<string, number[]>;

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** User and system time, with that of its children, living or ended: PostgreSQL has a process per connection. */
function cpuOf(pid: number): number {
  const stat = read(pid, "stat");
  if (!stat) return process.platform === "linux" ? 0 : NaN;
  const times = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12, 16).map(Number);
  const children = read(pid, `task/${pid}/children`).match(/\d+/g) ?? [];
  return sum(times) / TICKS_PER_SECOND + sum(children.map(Number).map(cpuOf));
}

/** Returns a function that gives each role's CPU seconds since this call. */
export function meterCpu(roles: Roles): () => Record<string, number> {
  const used = (role: string): number => sum(roles[role]!.map(cpuOf));
  const before = Object.keys(roles).map((role) => [role, used(role)] as const);
  return () => Object.fromEntries(before.map(([role, seconds]) => [role, used(role) - seconds]));
}

/** Resident megabytes, now or at their highest. */
export function memoryOf(pids: number[], field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  return sum(pids.map((pid) => Number(read(pid, "status").match(`${field}:\\s*(\\d+)`)?.[1]) / 1024));
}

import { counted, section } from "../importing/report.js";
import type { Conversion, MovedJob, MovedTrigger } from "./convert.js";
import { describeDifference } from "./differences.js";
import { formatInstant } from "./java/time.js";
import { labelOf } from "./model.js";

/** What is said once for all the jobs that share a class, a task or a registry. */
function remarksOnJobs(jobs: MovedJob[]): string[] {
  return jobs.flatMap(({ source: { className, concurrent, method }, job, registry }) => {
    const lines: string[] = [];
    const task = `task ${job.task} of pool ${job.executor}`;
    if (concurrent === undefined) {
      lines.push(
        `${className}: overlap is allow; make it wait if the class has @DisallowConcurrentExecution or is a StatefulJob`,
      );
    }
    if (!method && className.includes("MethodInvoking")) {
      lines.push(`${task} does not say which method it calls; add the Spring XML to the sources`);
    }
    if (registry) lines.push(`pool ${job.executor} is found through ZooKeeper at ${registry}; give that to --registry`);
    return lines;
  });
}

export function formatReport(
  { calendars, jobs, notes }: Conversion,
  cutover?: { at: number; advice: string[] },
): string {
  const triggers = jobs.flatMap((job) => job.triggers);
  const remarks = (kind: string, all: (MovedJob | MovedTrigger)[]): string[] =>
    all.flatMap(({ source, notes: own }) => own.map((text) => `${kind} ${labelOf(source)}: ${text}`));
  const differences = triggers.flatMap(({ source, difference }) =>
    difference ? `trigger ${labelOf(source)}: ${describeDifference("Quartz", difference)}` : [],
  );
  const uncompared = triggers.flatMap((each) =>
    each.uncompared ? `trigger ${labelOf(each.source)}: ${each.uncompared}` : [],
  );
  const paused = triggers.filter(({ source }) => source.progress?.paused).length;
  const lines = [
    `Imported ${counted(jobs.length, "job")}, ${counted(triggers.length, "trigger")}${paused ? ` (${paused} paused)` : ""} ` +
      `and ${counted(Object.keys(calendars).length, "calendar")}.`,
    ...section("Not carried over, or to be checked:", [
      ...notes.map(({ text }) => text),
      ...remarks("job", jobs),
      ...remarks("trigger", triggers),
      ...remarksOnJobs(jobs),
    ]),
    ...section("Fires that will differ from Quartz's in the coming year, with the first of each:", differences),
    ...section("Fires that were not compared:", uncompared),
    ...(differences.length === 0 && triggers.length > uncompared.length
      ? ["", `No ${uncompared.length > 0 ? "other " : ""}fire in the coming year differs from Quartz's.`]
      : []),
    ...(cutover ? ["", `Carillon takes every instant from ${formatInstant(cutover.at)}.`, ...cutover.advice] : []),
  ];
  return `${lines.join("\n")}\n`;
}

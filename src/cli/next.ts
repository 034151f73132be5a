import type { Command } from "commander";
import { CarillonError, invalidInput } from "../model/errors.js";
import { WEEKDAYS } from "../time/civil.js";
import { addCommand, wholeNumber } from "./kit/command.js";
import { note, print, printJson, time } from "./kit/output.js";

interface Flags {
  zone?: string;
  after?: string;
  count: number;
  json?: boolean;
}

async function showNext(words: string[], { zone, after, count, json }: Flags): Promise<void> {
  if (words.length > 1) {
    throw new CarillonError("invalid", 'Put the expression in quotes, or the shell expands its stars: "0 9 * * MON"');
  }
  const { nextFireTimes } = await import("../model/next-fire-times.js");
  const trigger = { cron: words[0]!, timeZone: zone };
  let times: string[];
  try {
    times = nextFireTimes(trigger, { after, count }).map((each) => each.toISOString());
  } catch (error) {
    if (!(error instanceof CarillonError)) throw error;
    const paths: Record<string, string[]> = { timeZone: ["zone"], cron: [] };
    throw invalidInput(error.issues.map((issue) => ({ ...issue, path: paths[issue.path[0]!] ?? issue.path })));
  }
  if (json) return printJson(times);

  const { describeSchedule } = await import("../time/describe.js");
  const clock = (await import("../time/compile.js")).zoneOf(trigger);
  const line = (instant: string): string => {
    const wall = new Date(clock.wallAt(Date.parse(instant)));
    const local = `${WEEKDAYS[wall.getUTCDay()]!.slice(0, 3)} ${wall.toISOString().slice(0, 19).replace("T", " ")}`;
    return `${local}  ${time(instant)}`;
  };
  print([describeSchedule(trigger), ...times.map(line)].join("\n"));
  if (times.length < count) note(`It fires no more${times.length > 0 ? " after that" : ""}.`);
}

export function addNextCommand(program: Command): void {
  addCommand(program, "next <expression...>", "say a cron expression in words, and list its next fires", [
    'carillon next "0 9 * * MON-FRI" --zone Europe/Berlin',
    'carillon next "0 15 10 ? * 6L" --after 2027-10-01T00:00:00Z --count 12 --json',
  ])
    .usage("[options] <expression>")
    .option("--zone <zone>", "an IANA time zone (default: UTC)")
    .option("--after <time>", "list fires after this; read in the zone unless it has an offset (default: now)")
    .option("--count <n>", "how many to list", wholeNumber, 5)
    .option("--json", "print an array of ISO 8601 instants")
    .action(showNext);
}

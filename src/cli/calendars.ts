import type { Command } from "commander";
import type { Calendar } from "../model/calendar.js";
import { CarillonError } from "../model/errors.js";
import type { DayKind, Days } from "../files/days/index.js";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { addNoun } from "./kit/command.js";
import { flag } from "./kit/environment.js";
import { brief, details, listing, note, plural, time } from "./kit/output.js";
import { readList } from "./kit/pages.js";

interface ImportFlags {
  makeUp?: string;
  week?: string;
  replace?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

const DEFINITION_SHOWN = 100;

async function list({ api, show }: Call<object>): Promise<void> {
  const calendars = await readList("calendars", (page) => api.calendars.list(page));
  await show(calendars, () =>
    listing(calendars, "No calendars. A jobs file's `calendars` puts them, and so does `carillon calendars import`.", {
      CALENDAR: (each) => each.name,
      SOURCE: (each) => each.source,
      UPDATED: (each) => time(each.updatedAt),
      DEFINITION: (each) => brief(JSON.stringify(each.definition), DEFINITION_SHOWN),
    }),
  );
}

async function get({ api, args: [name], show }: Call<object>): Promise<void> {
  const calendar = found(await api.calendars.get(name!), `calendar "${name}"`);
  const { version, source, updatedAt, definition } = calendar;
  await show(calendar, () =>
    details({
      Calendar: name,
      Version: version,
      Source: source ?? "put by hand",
      Updated: time(updatedAt),
      Definition: JSON.stringify(definition),
    }),
  );
}

async function readDaysFile(path: string, kind: DayKind): Promise<Days> {
  const { readDays } = await import("../files/days/index.js");
  const { decode, faultAt, readBytes } = await import("../files/text.js");
  const text = decode(path, await readBytes(path));
  const days = await readDays(text, kind, new Date().getUTCFullYear()).catch((error: unknown) => {
    throw error instanceof CarillonError ? faultAt(path, error.message) : error;
  });
  for (const each of days.notes) note(`${path}: ${each}`);
  if (days.holidays.length + days.makeUp.length === 0) throw faultAt(path, "has no holiday and no make-up day");
  return days;
}

async function importDays({ api, args: [name, ...paths], flags, show }: Call<ImportFlags>): Promise<void> {
  const files: Days[] = [];
  for (const path of paths) files.push(await readDaysFile(path, "holidays"));
  if (flags.makeUp !== undefined) files.push(await readDaysFile(flags.makeUp, "makeUp"));
  if (files.length === 0) throw new CarillonError("invalid", "Name a file of holidays, or give --make-up FILE");
  const stored = await api.calendars.get(name!);
  if (stored && !stored.definition.workingDays && !flags.replace)
    throw new CarillonError("conflict", `"${name}" is not a calendar of working days; --replace makes it one`);
  const old = stored?.definition.workingDays;
  const datesOf = (kind: DayKind): string[] =>
    [...new Set([...((!flags.replace && old?.[kind]) || []), ...files.flatMap((days) => days[kind])])].sort();
  const [holidays, makeUp] = [datesOf("holidays"), datesOf("makeUp")];
  const week = flags.week?.split(",").map((day) => day.trim()) ?? old?.week;
  const definition: Calendar = { ...(!flags.replace && stored?.definition), workingDays: { week, holidays, makeUp } };
  if (flags.dryRun) {
    const { toYaml } = await import("../files/index.js");
    return show(definition, () => toYaml({ calendars: { [name!]: definition } }).trimEnd());
  }
  const put = await api.calendars.put(name!, definition, { force: flags.force, ifVersion: stored?.version ?? 0 });
  const counts = `${plural(holidays.length, "holiday")} and ${plural(makeUp.length, "make-up day")}`;
  await show(put, () => `The calendar ${name} is ${put.outcome}, with ${counts}`);
}

async function remove({ api, args: [name], show }: Call<object>): Promise<void> {
  await api.calendars.delete(name!);
  await show({ deleted: 1 }, () => `Deleted the calendar ${name}`);
}

export function addCalendarsCommand(program: Command): void {
  const calendars = addNoun(program, "calendars", "list, inspect, import and delete calendars");
  apiCommand(calendars, "list", "list calendars", ["carillon calendars"]).action(withApi(list));
  apiCommand(calendars, "get <name>", "show a calendar", ["carillon calendars get holidays"]).action(withApi(get));
  apiCommand(
    calendars,
    "import <name> [files...]",
    "add holidays to a calendar of working days, from .ics files or lists of dates",
    [
      "carillon calendars import china 2027.ics",
      "carillon calendars import office holidays.csv --make-up saturdays.txt --dry-run",
    ],
  )
    .option("--make-up <file>", "dates that are worked although the week does not have them")
    .option("--week <days>", "the days that are usually worked (default: MON,TUE,WED,THU,FRI)")
    .option("--dry-run", "print the calendar as a jobs file has it, and store nothing")
    .addOption(flag("--replace", "drop the dates that it has now", { drastic: true }))
    .addOption(flag("--force", "take the calendar over from a jobs file", { drastic: true }))
    .action(withApi(importDays));
  apiCommand(calendars, "delete <name>", "delete a calendar that no trigger uses", [
    "carillon calendars delete holidays",
  ]).action(withApi(remove));
}

import type { Command } from "commander";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { addNoun } from "./kit/command.js";
import { brief, details, listing, time } from "./kit/output.js";
import { readList } from "./kit/pages.js";

const DEFINITION_SHOWN = 100;

async function list({ api, show }: Call<object>): Promise<void> {
  const calendars = await readList("calendars", (page) => api.calendars.list(page));
  await show(calendars, () =>
    listing(calendars, "No calendars. A jobs file's `calendars` puts them.", {
      CALENDAR: (each) => each.name,
      UPDATED: (each) => time(each.updatedAt),
      DEFINITION: (each) => brief(JSON.stringify(each.definition), DEFINITION_SHOWN),
    }),
  );
}

async function get({ api, args: [name], show }: Call<object>): Promise<void> {
  const calendar = found(await api.calendars.get(name!), `calendar "${name}"`);
  const { updatedAt, definition } = calendar;
  await show(calendar, () =>
    details({ Calendar: name, Updated: time(updatedAt), Definition: JSON.stringify(definition) }),
  );
}

async function remove({ api, args: [name], show }: Call<object>): Promise<void> {
  await api.calendars.delete(name!);
  await show({ deleted: 1 }, () => `Deleted the calendar ${name}`);
}

export function addCalendarsCommand(program: Command): void {
  const calendars = addNoun(program, "calendars", "list, inspect and delete calendars; `apply` puts them");
  apiCommand(calendars, "list", "list calendars", ["carillon calendars"]).action(withApi(list));
  apiCommand(calendars, "get <name>", "show a calendar", ["carillon calendars get holidays"]).action(withApi(get));
  apiCommand(calendars, "delete <name>", "delete a calendar that no trigger uses", [
    "carillon calendars delete holidays",
  ]).action(withApi(remove));
}

/** Turns a crontab's line into a trigger for the scheduler and a command for the host. */
import type { CommandEntry } from "../files/commands-file.js";
import { faultAt } from "../files/text.js";
import { messageOf } from "../model/errors.js";
import type { TriggerInput } from "../model/trigger.js";
import { findZone } from "../time/zone-names.js";
import type { CronKind, Entry } from "./model.js";

export interface Conversion {
  /** The zone of cron's host. */
  zone: string | undefined;
  cron: CronKind;
  notes: string[];
}

/** Cronie passes over a longer `RANDOM_DELAY`. */
const LONGEST_DELAY = 24 * 60;

function zoneOf({ where, file, variables: { CRON_TZ, TZ } }: Entry, { zone, cron, notes }: Conversion): string {
  if (CRON_TZ && cron !== "debian") {
    if (!cron)
      notes.push(`${file}: CRON_TZ is followed, as in cronie; if Debian's cron ran this file, give --cron debian`);
    try {
      findZone(CRON_TZ);
    } catch (error) {
      throw faultAt(where, `CRON_TZ: ${messageOf(error)}`);
    }
    return CRON_TZ;
  }
  if (zone === undefined) {
    const own = new Intl.DateTimeFormat().resolvedOptions().timeZone;
    throw faultAt(
      where,
      `cron reads this in its host's time zone; say which that is, as in --zone ${own} for this machine's`,
    );
  }
  for (const [name, value] of Object.entries({ CRON_TZ, TZ }))
    if (value && value !== zone)
      notes.push(`${file}: ${name} did not move its times, so they are in ${zone}, not ${value}`);
  return zone;
}

export function triggerOf(entry: Entry, conversion: Conversion): TriggerInput {
  const delay = conversion.cron === "debian" ? 0 : Number.parseInt(entry.variables.RANDOM_DELAY ?? "");
  return {
    cron: entry.cron,
    timeZone: zoneOf(entry, conversion),
    // Cron never makes up for a minute that it missed.
    misfire: "skip",
    jitter: delay > 0 && delay <= LONGEST_DELAY ? `${delay}m` : undefined,
  };
}

export function commandOf({ where, file, command, input, user, variables }: Entry, notes: string[]): CommandEntry {
  // Cron lets no crontab change LOGNAME.
  const { SHELL: shell, LOGNAME: _logName, ...env } = variables;
  if (env.MAILTO)
    notes.push(`${file}: nothing is mailed to MAILTO; output goes to each run's log, and failures to alerts`);
  if (/^(?:test|\[|command -v) [^|;]*&&/.test(command) && !command.includes("||"))
    notes.push(`${where}: a run fails whenever the test before && does; to avoid that, write it with "if"`);
  return {
    command,
    user,
    shell: shell === "/bin/sh" ? undefined : shell || undefined,
    cwd: env.HOME || undefined,
    env: Object.keys(env).length > 0 ? env : undefined,
    input: input || undefined,
  };
}

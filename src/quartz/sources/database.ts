/** Reads the tables of Quartz 2's JDBC job store. */
import { faultAt } from "../../files/text.js";
import { type DatabaseAddress, inSnapshot, type Row, type Snapshot } from "../../importing/connection.js";
import { Unsupported } from "../../importing/unsupported.js";
import { DAY, HOUR, MINUTE, SECOND } from "../../time/civil.js";
import { INTERVAL_UNITS } from "../../time/spec.js";
import { readCalendar } from "../java/calendars.js";
import { readJobData } from "../java/data.js";
import { ianaZone } from "../java/time.js";
import {
  type Definitions,
  FOR_EVER,
  idOf,
  type ImportNote,
  type Key,
  labelOf,
  orLeaveOut,
  type QuartzCalendars,
  type QuartzJob,
  type QuartzTrigger,
  type Timing,
} from "../model.js";
import { findTables, literal, type Tables } from "./tables.js";

export interface QuartzDatabase {
  /** Safe to print. */
  label: string;
  tables: Tables;
  schedulers: Map<string, Definitions>;
}

/** Quartz.NET has the same tables, and counts time in ten-millionths of a second since the year 1. */
const LEAST_TICKS = 1e17;

const textOf = (value: unknown): string | undefined => (value as string | null) || undefined;
/** PostgreSQL has booleans. MySQL has one character, which drivers have filled in several ways. */
const flagOf = (value: unknown): boolean => /^[1ty]/i.test(String(value)) || (Buffer.isBuffer(value) && value[0] === 1);
/** Quartz writes 0 or -1 for no time. */
const timeOf = (value: unknown): number | undefined => (Number(value) > 0 ? Number(value) : undefined);
const zoneOf = (id: unknown): string | undefined => (id ? ianaZone(id as string) : undefined);
const jobKey = (row: Row): Key => ({ group: row.job_group as string, name: row.job_name as string });
const triggerKey = (row: Row): Key => ({ group: row.trigger_group as string, name: row.trigger_name as string });

function readJob(row: Row, where: string): QuartzJob {
  const notes: string[] = [];
  const types = {};
  if (flagOf(row.is_update_data)) {
    notes.push(
      "Quartz saves its data after each run (@PersistJobDataAfterExecution); the Java adapter saves it as the job's state, and a ported task must too",
    );
  }
  return {
    where,
    ...jobKey(row),
    description: textOf(row.description),
    className: row.job_class_name as string,
    concurrent: !flagOf(row.is_nonconcurrent),
    recover: flagOf(row.requests_recovery),
    data: readJobData(row.job_data, notes, types),
    types,
    notes,
  };
}

const DAILY_UNITS: Record<string, number> = { SECOND, MINUTE, HOUR };

function dailyTiming(row: Row): Timing {
  const numbers = (list: unknown): number[] => textOf(list)?.split(",").filter(Boolean).map(Number) ?? [];
  const window = numbers(row.str_prop_3);
  const timeAt = (i: number): number => ((window[i]! * 60 + window[i + 1]!) * 60 + window[i + 2]!) * 1000;
  const days = numbers(row.str_prop_2);
  const timing = {
    from: window.length >= 3 ? timeAt(0) : 0,
    to: window.length >= 6 ? timeAt(3) : DAY - 1000,
    interval: Number(row.int_prop_1) * DAILY_UNITS[row.str_prop_1 as string]!,
    repeat: Number(row.long_prop_1 ?? FOR_EVER),
  };
  if (Object.values(timing).some(Number.isNaN)) throw new Unsupported("its daily window cannot be read");
  return { kind: "daily", ...timing, days: days.length > 0 ? days.sort((a, b) => a - b) : [1, 2, 3, 4, 5, 6, 7] };
}

function readTiming(type: unknown, row: Row | undefined): Timing {
  if (type === "BLOB") throw new Unsupported("it is of a custom class, whose fire times only that class knows");
  if (!row) throw new Unsupported(`the row with its schedule (of type ${String(type)}) is missing`);
  if (type === "CRON")
    return { kind: "cron", expression: row.cron_expression as string, zone: zoneOf(row.time_zone_id) };
  if (type === "SIMPLE")
    return { kind: "simple", interval: Number(row.repeat_interval), repeat: Number(row.repeat_count) };
  if (type === "DAILY_I") return dailyTiming(row);
  const unit = INTERVAL_UNITS.find((each) => each.toUpperCase() === row.str_prop_1);
  if (type !== "CAL_INT" || !unit) throw new Unsupported(`its type ${String(type)} is not one of Quartz's own`);
  return {
    kind: "calendarInterval",
    every: Number(row.int_prop_1),
    unit,
    zone: zoneOf(row.str_prop_2),
    keepsHour: flagOf(row.bool_prop_1),
    skipsMissingHour: flagOf(row.bool_prop_2),
  };
}

function readTrigger(row: Row, detail: Row | undefined, where: string): QuartzTrigger {
  if (Number(row.start_time) > LEAST_TICKS)
    throw faultAt(where, "is Quartz.NET's database, and only its job files can be read");
  const state = row.trigger_state as string;
  const types = {};
  const next = timeOf(row.next_fire_time);
  if (next === undefined || state === "COMPLETE" || state === "DELETED") throw new Unsupported("it has no fires left");
  if (row.trigger_group === "RECOVERING_JOBS") throw new Unsupported("it is Quartz's own recovery of a lost run");
  const notes = state === "ERROR" ? ["Quartz has stopped it with an error, so it starts paused"] : [];
  return {
    where,
    ...triggerKey(row),
    job: jobKey(row),
    description: textOf(row.description),
    timing: readTiming(row.trigger_type, detail),
    start: Number(row.start_time),
    end: timeOf(row.end_time),
    priority: Number(row.priority),
    misfire: Number(row.misfire_instr),
    calendar: textOf(row.calendar_name),
    data: readJobData(row.job_data, notes, types),
    types,
    progress: {
      scheduler: row.sched_name as string,
      next,
      timesFired: Number(detail?.times_triggered ?? detail?.int_prop_2 ?? 0),
      paused: state.startsWith("PAUSED") || state === "ERROR",
    },
    notes,
  };
}

/** Databases sort text in different ways, and the same scheduler must give the same file. */
function sorted(rows: Row[], keyOf: (row: Row) => Key): Row[] {
  const keyed = rows.map((row) => ({ row, id: idOf(keyOf(row)) }));
  return keyed.sort((a, b) => (a.id < b.id ? -1 : 1)).map(({ row }) => row);
}

async function readScheduler(
  { query }: Snapshot,
  tables: Tables,
  scheduler: string,
  where: string,
): Promise<Definitions> {
  const rowsOf = (table: string): Promise<Row[]> =>
    query(`SELECT * FROM ${tables.name(table)} WHERE SCHED_NAME = ${literal(scheduler, tables.dialect)}`);
  const notes: ImportNote[] = [];

  const jobs = sorted(await rowsOf("JOB_DETAILS"), jobKey).flatMap((row) => {
    const key = jobKey(row);
    return orLeaveOut(notes, `job ${labelOf(key)}`, key.group, () => readJob(row, where)) ?? [];
  });

  const details = new Map<string, Row>();
  for (const table of ["CRON_TRIGGERS", "SIMPLE_TRIGGERS", "SIMPROP_TRIGGERS"]) {
    for (const row of await rowsOf(table)) details.set(idOf(triggerKey(row)), row);
  }
  const triggers = sorted(await rowsOf("TRIGGERS"), triggerKey).flatMap((row) => {
    const key = triggerKey(row);
    const read = (): QuartzTrigger => readTrigger(row, details.get(idOf(key)), where);
    return orLeaveOut(notes, `trigger ${labelOf(key)}`, jobKey(row).group, read) ?? [];
  });

  for (const { trigger_group: group } of await rowsOf("PAUSED_TRIGGER_GRPS")) {
    notes.push({
      text: `trigger group ${String(group)} is paused: its triggers start paused, but later ones will not`,
    });
  }
  const calendars: QuartzCalendars = new Map();
  for (const row of await rowsOf("CALENDARS")) {
    const name = row.calendar_name as string;
    calendars.set(name, (hostZone) => readCalendar(name, row.calendar as Buffer, hostZone));
  }
  return { jobs, triggers, calendars, notes };
}

export function readDatabase(address: DatabaseAddress, tablePrefix: string | undefined): Promise<QuartzDatabase> {
  return inSnapshot(address, async (snapshot) => {
    const { label } = address;
    const tables = await findTables(snapshot, address, tablePrefix);
    const schedulers = new Map<string, Definitions>();
    for (const name of tables.schedulers) schedulers.set(name, await readScheduler(snapshot, tables, name, label));
    return { label, tables, schedulers };
  });
}

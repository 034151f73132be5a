/** What a write of definitions asks for. */
import type { Calendar } from "../../model/calendar.js";
import type { Issue } from "../../model/errors.js";
import type { ParsedJob } from "../../model/job.js";
import type { JobRow } from "../../store/tables.js";
import type { Actor } from "../calls/operation.js";
import type { Declared } from "./declared.js";

export interface DefinitionsRequest {
  jobs?: ParsedJob[];
  calendars?: Record<string, Calendar>;
  /** Rows of jobs to delete, already locked. */
  remove?: JobRow[];
  /** Who puts them; by hand if left out. */
  source?: string | undefined;
  /** What to do with a job that belongs to someone else. */
  onConflict: "refuse" | "keep" | "force";
  ifAbsent?: boolean;
  prune?: boolean;
  /** Takes the definitions lock exclusively, for a write whose other fields do not show that it needs to. */
  exclusive?: boolean;
  /** For jobs that code declares, what each is to remember of that. */
  declarations?: Declared[] | undefined;
  /** Where errors say that job number `index` is; `jobs[index]` if left out. */
  pathOf?: (index: number) => Issue["path"];
}

export interface PlanOptions {
  actor: Actor;
  now: number;
  /** The first of as many unused job numbers as the request has jobs. */
  firstNumber: number;
  /** Whether to lock the rows that are read, as a write must and a dry run must not. */
  lock: boolean;
}

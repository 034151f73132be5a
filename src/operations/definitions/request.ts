/** What a write of definitions asks for. */
import { z } from "zod";
import type { Calendar } from "../../model/calendar.js";
import type { Issue } from "../../model/errors.js";
import type { ParsedJob } from "../../model/job.js";
import type { BulkList } from "../../model/packed-list.js";
import type { JobRow } from "../../store/tables.js";
import type { Actor } from "../calls/operation.js";
import type { Declared } from "./declared.js";

/** The options of each operation that puts a job or a calendar by hand. */
export const putGuards = {
  force: z.boolean().default(false).describe("Take it over from a jobs file or a task's declaration"),
  ifVersion: z.int().min(0).optional().describe("Refuse unless this is the stored version; 0 if there must be none"),
};

export interface DefinitionsRequest {
  jobs?: BulkList<ParsedJob>;
  calendars?: Record<string, Calendar>;
  /** Rows of jobs to delete, already locked. */
  remove?: JobRow[];
  /** A group, all of whose jobs are to be deleted. */
  removeGroup?: string;
  /** Who puts them; by hand if left out. */
  source?: string | undefined;
  /** What to do with a job or a calendar that belongs to someone else. */
  onConflict: "refuse" | "keep" | "force";
  ifAbsent?: boolean;
  /** For a write of one job or one calendar: the version that it must have, or 0 if it must not exist. */
  ifVersion?: number | undefined;
  /** For the audit log: the past version of its one job that this write puts again. */
  restored?: number;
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

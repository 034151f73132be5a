import { z } from "zod";
import { CarillonError, invalidInput } from "../../model/errors.js";
import { instantSchema, jobKeySchema, jobLabel } from "../../model/fields.js";
import { isoTime } from "../../model/run.js";
import { atField } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { sendBackfillNews } from "../../store/changes.js";
import { requireDefinition } from "../../store/jobs/definitions.js";
import { keyOf, requireJob } from "../../store/jobs/rows.js";
import { readHistory } from "../../store/jobs/versions.js";
import {
  type BackfillPlan,
  type BackfillProgress,
  type BackfillRow,
  insertBackfill,
  insertBackfillPage,
  INSTANTS_PER_PAGE,
  newBackfillId,
  planOf,
  readBackfillsOfJob,
  type Slot,
} from "../../store/runs/backfills.js";
import type { Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { parseEnd, parseMoment } from "../../time/instant.js";
import { type Context, operation } from "../calls/operation.js";
import { type JobRef, keyFrom, ownGroup, ownPool } from "../jobs/ref.js";
import { timeZoneField, zoneForJob } from "../jobs/time-zone.js";
import { findInstants, type Instants, needingRuns, pagesOf } from "./instants.js";
import { backfillSchema, viewBackfill } from "./view.js";

const INSTANTS_SHOWN = 100;

const startInput = jobKeySchema.extend({
  from: instantSchema.describe("The start of the range"),
  to: instantSchema.describe("Included; a date alone takes in that whole day. It stops at the present"),
  timeZone: timeZoneField,
  all: z.boolean().default(false).describe("Also the instants that have a successful run"),
  rate: z.number().min(0.00001).max(1000).default(10).describe("The most runs to start in a second"),
  dryRun: z.boolean().default(false).describe("Says what would happen, and changes nothing"),
  force: z.boolean().default(false).describe("Go ahead where history has been pruned"),
});

export type BackfillOptions = Omit<z.input<typeof startInput>, "group" | "name">;

function readRange(input: z.output<typeof startInput>, job: JobRow, now: number): { from: number; to: number } {
  const { zone } = zoneForJob(requireDefinition(job), input.timeZone);
  const from = atField(["from"], () => parseMoment(input.from, zone).instant);
  const to = atField(["to"], () => parseEnd(input.to, zone));
  const fault = from < 0 ? "is before 1970" : from > now ? "is in the future" : from > to ? "is after to" : undefined;
  if (fault) throw invalidInput([{ path: ["from"], message: fault }]);
  return { from, to: Math.min(to, now) };
}

/**
 * Throws if a running backfill overlaps this one's range, since an instant would then run twice. Resolves to the ids of
 * the ended ones that do. Given those as `known`, it also throws for any other: that one ran while this one was being
 * planned, so the plan is out of date.
 */
async function refuseOverlap(session: Session, job: JobRow, plan: BackfillPlan, known?: string[]): Promise<string[]> {
  const rows = await readBackfillsOfJob(session, keyOf(job));
  const overlapping = rows.filter((row) => planOf(row).from <= plan.to && plan.from <= planOf(row).to);
  const conflicting = overlapping.find((row) => row.state === "running" || known?.includes(row.id) === false);
  if (!conflicting) return overlapping.map((row) => row.id);
  throw new CarillonError(
    "conflict",
    `the backfill ${conflicting.id} is running part of that range for ${jobLabel(keyOf(job))}; wait for it, or cancel it`,
  );
}

/** Goes through the instants that need a run, in full pages but for the last. Resolves to their number. */
async function forEachPage(
  { db }: Context,
  job: JobRow,
  instants: Instants,
  plan: BackfillPlan,
  take: (slots: Slot[], page: number) => Promise<unknown>,
): Promise<number> {
  const pacer = new Pacer();
  const waiting: Slot[] = [];
  let pages = 0;
  for (const slots of pagesOf(instants)) {
    waiting.push(...(await needingRuns(db, job, plan, slots)));
    if (waiting.length >= INSTANTS_PER_PAGE) await take(waiting.splice(0, INSTANTS_PER_PAGE), pages++);
    if (pacer.isDue) await pacer.rest();
  }
  if (waiting.length > 0) await take(waiting, pages);
  return pages * INSTANTS_PER_PAGE + waiting.length;
}

export const startBackfill = operation({
  summary: "Run a job's past instants that have no successful run, or all of them, in order and at a bounded rate.",
  role: "operator",
  route: "POST /jobs/:group/:name/backfills",
  input: startInput,
  output: backfillSchema,
  scope: ownGroup,
  pools: ownPool,
  args: (job: JobRef, options: BackfillOptions) => ({ ...keyFrom(job), ...options }),
  async handler(input, context) {
    const { db } = context;
    const { all, rate, dryRun, force } = input;
    const job = await requireJob(db, input);
    const now = context.now();
    const range = readRange(input, job, now);
    const history = await readHistory(db, job, range.from, range.to);
    const refusePruned = (horizon = -Infinity): void => {
      if (force || range.from >= horizon) return;
      throw new CarillonError(
        "conflict",
        `the history of ${jobLabel(input)} before ${isoTime(horizon)} has been pruned, so instants that succeeded then cannot be told from those that did not; start from then, or use force (--force) to run them regardless`,
      );
    };
    refusePruned(history.horizon);
    const instants = await findInstants(db, job, history, range);
    const { triggers, owed } = instants;
    const plan: BackfillPlan = { ...range, all, rate, by: context.actor.name, skipped: 0, owed, triggers };
    const known = dryRun ? [] : await refuseOverlap(db, job, plan);

    // The pages are written first, each by itself, so that a long range holds no lock. Retention clears any orphans.
    const id = dryRun ? "" : newBackfillId(job.id);
    let shown: Slot[] = [];
    const total = await forEachPage(context, job, instants, plan, async (slots, page) => {
      if (page === 0) shown = slots.slice(0, INSTANTS_SHOWN);
      if (!dryRun) await insertBackfillPage(db, id, page, slots, now);
    });
    // Retention may have pruned part of the range while the pages were being made.
    refusePruned((await readHistory(db, job, now, now)).horizon);

    const progress: BackfillProgress = {
      fed: 0,
      nextAt: 0,
      succeeded: 0,
      failed: 0,
      cancelled: 0,
      open: {},
      downstream: 0,
    };
    const row: BackfillRow = {
      id,
      job_group: job.job_group,
      job_name: job.name,
      state: dryRun ? "dry-run" : total > 0 ? "running" : "completed",
      total,
      plan: JSON.stringify({ ...plan, skipped: instants.count - total }),
      progress: JSON.stringify(progress),
      created_at: now,
      finished_at: dryRun || total > 0 ? null : now,
    };
    if (dryRun) {
      const list = shown.map(([instant, index]) => ({ scheduledAt: isoTime(instant), trigger: triggers[index]!.name }));
      return { ...viewBackfill(row), instants: list };
    }
    await context.write(async (tx) => {
      await requireJob(tx, input, true);
      await refuseOverlap(tx, job, plan, known);
      await insertBackfill(tx, row);
      await sendBackfillNews(tx, [{ id }]);
    });
    return viewBackfill(row);
  },
});

/** Each limit with its use and its backlog, from the store. */
import { z } from "zod";
import { parseStored } from "../../model/json.js";
import { limitLabel, type LimitOwner } from "../../model/limit-label.js";
import {
  type Limit,
  limitFields,
  type LimitOverrides,
  limitsSchema,
  overrideSchema,
  usedField,
  withOverride,
} from "../../model/run-limit.js";
import { bucketOf, usedOf } from "../../runs/limits/bucket.js";
import { limitIdOf, type LimitUse } from "../../runs/limits/uses.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import { readJobsWithLimits } from "../../store/jobs/rows.js";
import { readBuckets, readBucketsInUse } from "../../store/limits/buckets.js";
import { readOverrides } from "../../store/limits/overrides.js";
import { readTaskLimits } from "../../store/limits/tasks.js";
import { countWaitingRuns } from "../../store/limits/waiting.js";
import type { Session } from "../../store/session.js";
import type { BucketRow } from "../../store/tables.js";
import { withLimits } from "./of-runs.js";

const BUCKETS_READ = 10_000;
const LIMITS_READ = 1000;
const LANES_READ = 200;
const KEYS_SHOWN = 10;

const waiting = z.int().describe("Due runs that have it, and have not started");

const limitViewSchema = z
  .object({
    ...limitFields,
    declared: overrideSchema.optional().describe("While it is overridden: the amounts that the code gives"),
    used: usedField,
    waiting,
    keys: z
      .array(z.object({ key: z.string().nullable(), used: usedField, waiting }))
      .describe(`For a limit with \`by\`: up to ${KEYS_SHOWN}, those with the longest backlog first`),
  })
  .meta({ id: "Limit" });

export const limitListSchema = z.object({
  items: z.array(limitViewSchema).describe("Those with the longest backlog first"),
  partial: z.boolean().describe("There are more limits, or more keys in use, than were read"),
});

export type LimitView = z.output<typeof limitViewSchema>;
export type LimitList = z.output<typeof limitListSchema>;

/** Undefined if the row does not say, or is damaged. */
function useOfBucket({ id, about }: BucketRow): LimitUse | undefined {
  const { limit, owner, key } = Object(parseStored(about)) as LimitUse;
  return owner && limitsSchema.safeParse([limit]).success ? { limit, owner, key, bucket: id } : undefined;
}

/** Gathers what is known of each limit. The first to tell of one gives its amounts. */
class Tally {
  private readonly byId = new Map<string, { view: LimitView; keys: Map<string, LimitView["keys"][number]> }>();

  constructor(readonly overrides: LimitOverrides) {}

  get views(): LimitView[] {
    const busiestFirst = (a: Pick<LimitView, "used" | "waiting">, b: typeof a): number =>
      b.waiting - a.waiting || b.used - a.used;
    return [...this.byId.values()]
      .map(({ view, keys }) => ({ ...view, keys: [...keys.values()].sort(busiestFirst).slice(0, KEYS_SHOWN) }))
      .sort((a, b) => b.waiting - a.waiting || a.label.localeCompare(b.label));
  }

  viewOf(limit: Limit, owner: LimitOwner): LimitView {
    const id = limitIdOf(limit, owner);
    if (!this.byId.has(id)) {
      const present = withOverride(limit, this.overrides);
      const { name: _name, by: _by, ...declared } = limit;
      const view = { label: limitLabel(limit, owner), ...present, ...(present !== limit && { declared }) };
      this.byId.set(id, { view: { ...view, used: 0, waiting: 0, keys: [] }, keys: new Map() });
    }
    return this.byId.get(id)!.view;
  }

  addToKey({ limit, owner, key, bucket }: LimitUse, field: "used" | "waiting", amount: number): void {
    if (key === undefined) return;
    this.viewOf(limit, owner);
    const { keys } = this.byId.get(limitIdOf(limit, owner))!;
    if (!keys.has(bucket)) keys.set(bucket, { key, used: 0, waiting: 0 });
    keys.get(bucket)![field] += amount;
  }
}

/** `totals` leaves out what takes long to find: each key's backlog, and the limits of jobs that have no work now. */
export async function listLimits(db: Session, now: number, depth: "totals" | "all"): Promise<LimitList> {
  const tally = new Tally(await readOverrides(db));
  for (const [pool, tasks] of await readTaskLimits(db))
    for (const [task, limits] of tasks) for (const limit of limits) tally.viewOf(limit, { pool, task });
  const jobs = depth === "all" ? await readJobsWithLimits(db, LIMITS_READ) : [];
  for (const job of jobs)
    for (const limit of definitionOf(job)?.limits ?? []) tally.viewOf(limit, { group: job.job_group, job: job.name });

  const backlogs = await countWaitingRuns(db, { dueBy: now, each: "limits", limit: LIMITS_READ });
  for (const { uses, size } of await withLimits(db, backlogs))
    for (const { limit, owner } of uses) tally.viewOf(limit, owner).waiting += size;
  const lanes = depth === "all" ? await countWaitingRuns(db, { dueBy: now, each: "lane", limit: LANES_READ }) : [];
  const awaited = new Set<string>();
  for (const { uses, size } of await withLimits(db, lanes)) {
    for (const use of uses) {
      tally.addToKey(use, "waiting", size);
      awaited.add(use.bucket);
    }
  }

  const inUse = await readBucketsInUse(db, now, BUCKETS_READ);
  for (const { id } of inUse) awaited.delete(id);
  for (const row of [...inUse, ...(await readBuckets(db, [...awaited]))]) {
    const use = useOfBucket(row);
    if (!use) continue;
    const view = tally.viewOf(use.limit, use.owner);
    const used = usedOf(bucketOf(row), view, now);
    view.used += used;
    if (used > 0) tally.addToKey(use, "used", used);
  }

  const items = tally.views;
  // An override must stay in sight after the last work that names it has gone, or nobody would lift it.
  for (const [name, override] of tally.overrides) {
    if (items.some((each) => each.name === name && each.declared)) continue;
    items.push({ label: name, name, ...override, declared: {}, used: 0, waiting: 0, keys: [] });
  }
  return { items, partial: inUse.length === BUCKETS_READ || Math.max(jobs.length, backlogs.length) === LIMITS_READ };
}

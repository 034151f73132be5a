/** Stores the plans of one write of definitions as they come, and remembers what must be said of them afterwards. */
import { noteEdits } from "../../alerts/notes.js";
import type { JobKey } from "../../model/fields.js";
import { isFinished } from "../../runs/lifecycle.js";
import { type RunRecorder, saveRuns } from "../../runs/save.js";
import { cancelRunsOfDeletedJobs } from "../../runs/submit.js";
import { Pacer } from "../../runtime/pacer.js";
import { noticeJobs, noticePendingRuns } from "../../store/changes.js";
import { putCalendars } from "../../store/jobs/calendars.js";
import {
  deleteDependenciesOfJobs,
  type Edge,
  insertDependencies,
  readDependenciesOfJobs,
} from "../../store/jobs/dependencies.js";
import { addFiredInstants, copyFiredInstants } from "../../store/jobs/fired.js";
import { insertJobs, updateJobs } from "../../store/jobs/rows.js";
import { clearSavedStates } from "../../store/jobs/states.js";
import { deleteTriggersOfJobs, putTriggers } from "../../store/jobs/triggers.js";
import { archiveVersions } from "../../store/jobs/versions.js";
import { ROWS_PER_TURN, type Session, slices } from "../../store/session.js";
import { writeInSlices } from "../../store/write-in-slices.js";
import { AUDITED_SINGLY, AuditTally } from "./audit-entries.js";
import { mayHaveEdges } from "./linked-jobs.js";
import type { PlanWriter } from "./plan.js";
import type { CalendarPlan } from "./plan-calendars.js";
import type { JobPlan } from "./plan-job.js";
import { earliestWake } from "./plan-triggers.js";

/** Each slice makes a change row for every shard, so these are longer than others. */
const NOTICES_AT_ONCE = 10_000;

const idsOf = (plans: JobPlan[]): number[] => plans.map(({ row }) => row.id);

const isReplaced = ({ triggers, old, row }: JobPlan): boolean =>
  Boolean(triggers && old?.definition) && old!.version !== row.version;

/** Those that it still needs are written again. */
const losesItsEdges = (job: JobPlan): boolean => isReplaced(job) && mayHaveEdges(job);

/** The statements run in the order in which they are listed, though none is awaited before the next is sent. */
function writeJobs(tx: Session, all: JobPlan[], recorder: RunRecorder, now: number): Promise<unknown> {
  const created = all.filter(({ old }) => !old).map(({ row }) => row);
  const updated = all.filter(({ old, row }) => old && row !== old).map(({ row }) => row);
  const rewritten = all.filter((job) => job.triggers);
  const replaced = all.filter(isReplaced);
  const versions = replaced.map(({ old, oldTriggers }) => ({ job: old!, triggers: oldTriggers! }));
  const deleted = replaced.filter(({ after }) => !after);
  const shrunk = rewritten.filter(({ oldTriggers, triggers: planned }) =>
    oldTriggers!.some((old) => !planned!.rows.some((row) => row.number === old.number)),
  );
  const triggerRows = rewritten.flatMap((job) => job.triggers!.rows);
  const owed = rewritten.flatMap((job) => job.triggers!.owed);
  const watched = rewritten.filter(({ before, after }) => !after || after.succeedWithin || before?.succeedWithin);

  return Promise.all([
    insertJobs(tx, created),
    updateJobs(tx, updated),
    archiveVersions(tx, versions, now),
    deleteTriggersOfJobs(tx, idsOf(shrunk)),
    putTriggers(tx, triggerRows),
    // Between the triggers and the runs, as in a batch of the jobs' owner.
    clearSavedStates(tx, idsOf(deleted)),
    saveRuns(tx, owed, recorder, now),
    noticePendingRuns(
      tx,
      owed.filter((run) => !isFinished(run)).map(({ row }) => row),
    ),
    deleteDependenciesOfJobs(tx, idsOf(all.filter(losesItsEdges))),
    noteEdits(tx, idsOf(watched), now),
  ]);
}

export class DefinitionsWriter implements PlanWriter {
  readonly audit = new AuditTally();
  readonly changed: (JobKey & { outcome: "created" | "updated" | "deleted" })[] = [];
  /**
   * When the nodes must know of this write. That is at once if it changes an existing job, which a node may be about to
   * fire, or if it is large. Otherwise it is at the first fire of the new jobs.
   */
  firstDue = Infinity;
  private readonly notices: [id: number, wakeAt: number | null][] = [];
  private readonly deleted: number[] = [];

  constructor(
    private readonly tx: Session,
    private readonly recorder: RunRecorder,
    readonly now: number,
  ) {}

  async write(plans: JobPlan[]): Promise<void> {
    await this.note(plans);
    // An owner must hear of an edit no later than of the runs that it leaves.
    const owesRuns = plans.some(({ triggers }) => triggers?.owed.length);
    await this.store(plans, owesRuns || this.notices.length >= NOTICES_AT_ONCE);
  }

  async finish(plans: JobPlan[], calendars: CalendarPlan[], edges: Edge[]): Promise<void> {
    const { tx } = this;
    await putCalendars(
      tx,
      calendars.filter(({ old, row }) => row !== old).map(({ row }) => row),
    );
    await this.note(plans);
    // A cached job has the list of its dependents, so it is read again when it gains or loses one.
    const formerEdges = await readDependenciesOfJobs(tx, idsOf(plans.filter(losesItsEdges)));
    for (const id of new Set([...edges, ...formerEdges].map((edge) => edge.upstream_id))) this.notices.push([id, null]);
    if (edges.length > 0 || this.changed.length > AUDITED_SINGLY) this.firstDue = -Infinity;
    await this.store(plans, true);
    await writeInSlices(edges, (some) => insertDependencies(tx, some));
    await cancelRunsOfDeletedJobs(tx, this.deleted, this.now);
  }

  private note(plans: JobPlan[]): Promise<void> {
    return new Pacer().each(plans, (plan) => {
      const { outcome, old, row, triggers } = plan;
      this.audit.add(plan);
      if (!triggers) return;
      const wakeAt = earliestWake(triggers.rows);
      this.notices.push([row.id, wakeAt]);
      this.firstDue = Math.min(this.firstDue, old ? -Infinity : (wakeAt ?? Infinity));
      if (outcome === "deleted") this.deleted.push(row.id);
      if (outcome !== "unchanged" && outcome !== "kept")
        this.changed.push({ group: row.job_group, name: row.name, outcome });
    });
  }

  private async store(plans: JobPlan[], sendsNotices: boolean): Promise<void> {
    const { tx } = this;
    await Promise.all([
      writeInSlices(sendsNotices ? this.notices.splice(0) : [], (some) => noticeJobs(tx, some), NOTICES_AT_ONCE),
      writeInSlices(plans, (some) => writeJobs(tx, some, this.recorder, this.now)),
    ]);
    const planned = plans.flatMap((job) => job.triggers ?? []);
    const lastFires = planned.flatMap((each) => each.lastFires);
    for (const some of slices(lastFires, ROWS_PER_TURN)) await addFiredInstants(tx, some);
    for (const [from, to] of planned.flatMap(({ movedSeries }) => movedSeries)) await copyFiredInstants(tx, from, to);
  }
}

/**
 * Moves the stored next fires when the zone rules change.
 *
 * The store records the version that all of them were planned under. A node that has another, or sees a node that has,
 * erases the record. Once the live nodes agree, one of them goes through the jobs and then writes it again. So a cluster
 * that is half upgraded never moves a fire back and forth, and a rollback is replanned like an upgrade. Until then each
 * shard's owner corrects the triggers that it loads, in the same way.
 */
import type { Services } from "../operations/calls/operation.js";
import { wakeOf } from "../operations/definitions/plan-triggers.js";
import type { Logger } from "../runtime/logger.js";
import { Loop } from "../runtime/loop.js";
import { noticeJobs } from "../store/changes.js";
import { readCalendars } from "../store/jobs/calendars.js";
import { calendarNames, definitionOf } from "../store/jobs/definitions.js";
import { lockDefinitions } from "../store/jobs/lock.js";
import {
  readJobsForReplanning,
  readPlannedRules,
  savePlannedRules,
  updateNextFires,
} from "../store/jobs/planned-rules.js";
import { findJobs, keyOf } from "../store/jobs/rows.js";
import { readTriggers, realignedFire } from "../store/jobs/triggers.js";
import type { Session } from "../store/session.js";
import type { JobRow, TriggerRow } from "../store/tables.js";
import { zoneRulesVersion } from "../time/zone-rules.js";

export interface ReplannerOptions {
  services: Pick<Services, "db" | "now" | "written">;
  logger: Logger;
  /** The versions that the other live nodes report. Undefined for a release that took its rules from Node. */
  otherVersions: () => (string | undefined)[];
  isCoordinator: () => boolean;
}

const JOBS_PER_PAGE = 200;
const REST_BETWEEN_PAGES = 5;
const LOOK_EVERY = 60_000;

export class Replanner {
  private readonly loop: Loop;
  /** While this node is going through the jobs: the last id done, and how many fires have moved. */
  private progress: { after?: number; moved: number } | undefined;

  constructor(private readonly options: ReplannerOptions) {
    this.loop = new Loop({ duty: "apply the zone rules", logger: options.logger, pass: () => this.pass() });
  }

  /** For when a node has joined or left. */
  wake(): void {
    this.loop.wake();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async pass(): Promise<number> {
    const { services, logger, otherVersions, isCoordinator } = this.options;
    const version = zoneRulesVersion();
    const planned = await readPlannedRules(services.db);
    const agreed = otherVersions().every((other) => other === version);
    const upToDate = agreed && planned === version;
    if (!upToDate && planned !== undefined) await savePlannedRules(services.db, undefined);
    if (upToDate || !agreed || !isCoordinator()) {
      this.progress = undefined;
      return LOOK_EVERY;
    }

    const progress = (this.progress ??= { moved: 0 });
    const page = await readJobsForReplanning(services.db, { after: progress.after, limit: JOBS_PER_PAGE });
    progress.moved += await this.replan(page);
    progress.after = page.at(-1)?.id;
    if (page.length === JOBS_PER_PAGE) return REST_BETWEEN_PAGES;
    await savePlannedRules(services.db, version);
    this.progress = undefined;
    const { moved } = progress;
    if (moved > 0)
      logger.info({ version, moved }, `The zone rules ${version} moved the next fire of ${moved} triggers`);
    return LOOK_EVERY;
  }

  /** Looks without locks first, because a change of rules leaves nearly every job as it is. */
  private async replan(page: Pick<JobRow, "id" | "job_group" | "name" | "definition">[]): Promise<number> {
    const { db, written } = this.options.services;
    const stale = new Set((await this.movedRows(db, page, false)).map((row) => row.job_id));
    if (stale.size === 0) return 0;
    const moved = await db.transaction(async (tx) => {
      await lockDefinitions(tx, "shared");
      const jobs = await findJobs(tx, page.filter((job) => stale.has(job.id)).map(keyOf), true);
      const rows = await this.movedRows(tx, [...jobs.values()], true);
      await updateNextFires(tx, rows);
      await noticeJobs(
        tx,
        rows.map((row) => [row.job_id, row.wake_at]),
      );
      return rows.length;
    });
    written("now");
    return moved;
  }

  /** The triggers whose next fire moves, as they are to be stored. The new version fails a fire that is being committed. */
  private async movedRows(
    session: Session,
    jobs: Pick<JobRow, "id" | "definition">[],
    lock: boolean,
  ): Promise<TriggerRow[]> {
    const specs = new Map(
      jobs.filter((job) => job.definition).map((job) => [job.id, definitionOf(job)?.triggers ?? []]),
    );
    const calendars = await readCalendars(session, calendarNames([...specs.values()].flat()));
    const rows = [...(await readTriggers(session, [...specs.keys()], lock)).values()].flat();
    const now = this.options.services.now();
    return rows.flatMap((row) => {
      const spec = specs.get(row.job_id)!.find((each) => each.name === row.name);
      const next_at = spec ? realignedFire(spec, row, calendars, now) : row.next_at;
      if (next_at === row.next_at) return [];
      return { ...row, version: row.version + 1, next_at, wake_at: wakeOf({ ...row, next_at }) };
    });
  }
}

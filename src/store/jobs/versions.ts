/** Queries on `job_versions`: a job's past definitions, and how far back its history is complete. */
import sql from "sql-template-tag";
import type { Page } from "../filters.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { type JobRow, jobVersions, type TriggerRow } from "../tables.js";
import { definitionOf, type NamedTrigger, type StoredJob } from "./definitions.js";
import { readTriggers } from "./triggers.js";

/** What a version keeps of a trigger's row: enough to work out its instants and their runs' ids. */
type Placement = Pick<TriggerRow, "name" | "number" | "anchor" | "restart">;
export type PlacedTrigger = Placement & { spec: NamedTrigger };

/** One definition, which was in force for the instants after `from` up to and including `until`. */
export interface Version {
  version: number;
  from: number;
  until: number;
  definition: StoredJob;
  triggers: PlacedTrigger[];
}

export interface JobHistory {
  /** Oldest first. The present definition, if there is one, is last and has no end. */
  versions: Version[];
  /** The present triggers' rows, by number. */
  present: Map<number, TriggerRow>;
  /** Runs for instants before this may have been deleted; undefined if none has been. */
  horizon: number | undefined;
}

function versionOf(
  row: Pick<JobRow, "version" | "definition">,
  from: number,
  until: number,
  rows: Placement[],
): Version[] {
  const definition = definitionOf(row);
  if (!definition) return [];
  const byName = new Map(rows.map((each) => [each.name, each]));
  const triggers = definition.triggers.flatMap((spec) => {
    const placement = byName.get(spec.name);
    return placement ? [{ ...placement, spec }] : [];
  });
  return [{ version: row.version, from, until, definition, triggers }];
}

/** Gives the versions that were in force at some time from `from` to `to`, and the present one. */
export async function readHistory(session: Session, job: JobRow, from: number, to: number): Promise<JobHistory> {
  const old = await session.all<RowOf<typeof jobVersions>>(sql`SELECT * FROM {job_versions}
    WHERE job_id = ${job.id} AND until_at >= ${from} AND from_at <= ${to} AND version < ${job.version} ORDER BY version`);
  const rows = (await readTriggers(session, [job.id])).get(job.id) ?? [];
  const limits = await session.one<Record<"job_pruned" | "all_pruned" | "first_put", number | null>>(sql`SELECT
    (SELECT pruned_before FROM {job_states} WHERE job_id = ${job.id}) AS job_pruned,
    (SELECT amount FROM {settings} WHERE name = 'pruned-before') AS all_pruned,
    (SELECT MIN(from_at) FROM {job_versions} WHERE job_id = ${job.id}) AS first_put`);
  const { job_pruned: jobPruned, all_pruned: allPruned, first_put: firstPut } = limits!;
  // Retention by age cannot have deleted runs of a job that was created after its cut-off.
  const aged = allPruned !== null && Math.min(job.created_at, firstPut ?? Infinity) < allPruned ? allPruned : null;
  return {
    versions: [
      ...old.flatMap((row) => versionOf(row, row.from_at, row.until_at, JSON.parse(row.triggers) as Placement[])),
      ...versionOf(job, job.updated_at, Infinity, rows),
    ],
    present: new Map(rows.map((row) => [row.number, row])),
    horizon: jobPruned === null && aged === null ? undefined : Math.max(jobPruned ?? 0, aged ?? 0),
  };
}

export interface VersionBounds {
  /** When the last version that ended before the time asked about did so. */
  ended: number | null;
  /** When the oldest stored version came into force, and its number. */
  began: number | null;
  oldest: number | null;
}

/** Goes by a job's past versions only, so all is null for a job that has none. */
export async function readVersionBounds(session: Session, jobId: number, time: number): Promise<VersionBounds> {
  const bounds = await session.one<VersionBounds>(sql`SELECT
    MAX(CASE WHEN until_at < ${time} THEN until_at END) AS ended, MIN(from_at) AS began, MIN(version) AS oldest
    FROM {job_versions} WHERE job_id = ${jobId}`);
  return bounds!;
}

export function findVersion(
  session: Session,
  jobId: number,
  version: number,
): Promise<Pick<JobRow, "definition"> | undefined> {
  return session.one(sql`SELECT definition FROM {job_versions} WHERE job_id = ${jobId} AND version = ${version}`);
}

/** A version and when it was made. A deletion is a version with no definition. */
export interface DatedVersion extends Pick<JobRow, "version" | "definition"> {
  time: number;
}

/** Latest first, with the present one. Those that have been pruned are left out. */
export async function listVersions(
  session: Session,
  job: JobRow,
  { after = Infinity, limit }: Page<number>,
): Promise<DatedVersion[]> {
  const rows = await session.all<Omit<RowOf<typeof jobVersions>, "job_id" | "triggers">>(
    sql`SELECT version, from_at, until_at, definition FROM {job_versions}
      WHERE job_id = ${job.id} AND version <= ${Math.max(0, Math.min(after, job.version - 1))} ORDER BY version DESC LIMIT ${limit + 1}`,
  );
  const versions: DatedVersion[] = [{ version: job.version, definition: job.definition, time: job.updated_at }];
  for (const { version, definition, from_at, until_at } of rows) {
    // A deletion has no row, and shows as a number that is missing.
    if (versions.at(-1)!.version > version + 1)
      versions.push({ version: version + 1, definition: null, time: until_at });
    versions.push({ version, definition, time: from_at });
  }
  return versions.filter(({ version }) => version < after).slice(0, limit);
}

/** Keeps the definitions that are being replaced or deleted at `now`. Each comes as its rows were before the write. */
export function archiveVersions(
  tx: Session,
  replaced: { job: JobRow; triggers: TriggerRow[] }[],
  now: number,
): Promise<void> {
  const rows = replaced.map(({ job, triggers }) => ({
    job_id: job.id,
    version: job.version,
    from_at: job.updated_at,
    until_at: now,
    definition: job.definition!,
    triggers: JSON.stringify(
      triggers.map(({ name, number, anchor, restart }): Placement => ({ name, number, anchor, restart })),
    ),
  }));
  return tx.insert(jobVersions, rows);
}

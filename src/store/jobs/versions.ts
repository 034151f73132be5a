/** What a job was in the past, and how far back its record can be trusted. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import type { JobRow, jobVersions, TriggerRow } from "../tables.js";
import { definitionOf, type NamedTrigger, type StoredJob } from "./definitions.js";
import { readTriggers } from "./triggers.js";

type Placement = Pick<TriggerRow, "name" | "number" | "anchor" | "restart">;
export type PlacedTrigger = Placement & { spec: NamedTrigger };

/** One definition, which had the instants after `from` up to and including `until`. */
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
  /** The triggers as they stand, by number. */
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
  const marks = await session.one<Record<"own" | "everyone" | "born", number | null>>(sql`SELECT
    (SELECT pruned_before FROM {job_states} WHERE job_id = ${job.id}) AS own,
    (SELECT amount FROM {settings} WHERE name = 'pruned-before') AS everyone,
    (SELECT MIN(from_at) FROM {job_versions} WHERE job_id = ${job.id}) AS born`);
  const { own, everyone, born } = marks!;
  // Deletion by age took nothing from a job that is younger than what it took.
  const aged = everyone !== null && Math.min(job.created_at, born ?? Infinity) < everyone ? everyone : null;
  return {
    versions: [
      ...old.flatMap((row) => versionOf(row, row.from_at, row.until_at, JSON.parse(row.triggers) as Placement[])),
      ...versionOf(job, job.updated_at, Infinity, rows),
    ],
    present: new Map(rows.map((row) => [row.number, row])),
    horizon: own === null && aged === null ? undefined : Math.max(own ?? 0, aged ?? 0),
  };
}

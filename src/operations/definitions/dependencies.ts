/** Refuses an edit that would leave a `dependsOn` trigger naming a missing job, or make a cycle. */
import { CarillonError, invalidInput, type Issue } from "../../model/errors.js";
import { type JobKey, jobLabel } from "../../model/fields.js";
import type { Trigger } from "../../model/trigger.js";
import { Pacer } from "../../runtime/pacer.js";
import { type StoredJob, upstreamsOf } from "../../store/jobs/definitions.js";
import { type Edge, readAllDependencies } from "../../store/jobs/dependencies.js";
import { findJobs, keyOf, keyText, readJobIdentities } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { mayTouch } from "../calls/access.js";
import type { Actor } from "../calls/operation.js";
import type { PlanOptions } from "./request.js";

interface Edit {
  row: JobRow;
  /** Undefined when the job is being deleted. */
  after: StoredJob | undefined;
  path: Issue["path"];
}

export function hasDependencies(job: { triggers: Trigger[] } | undefined): boolean {
  return job?.triggers.some((trigger) => trigger.dependsOn) ?? false;
}

/** The graph spans groups, and an error must not name a job that its reader may not see. */
export function labelFor(actor: Actor, key: JobKey): string {
  return mayTouch(actor, key.group) ? jobLabel(key) : "a job in another group";
}

async function labelsOf(session: Session, ids: number[], edits: Edit[], actor: Actor): Promise<string[]> {
  const stored = await readJobIdentities(session, ids);
  const rows = new Map([...stored, ...edits.map((edit) => edit.row)].map((row) => [row.id, row]));
  return ids.map((id) => labelFor(actor, keyOf(rows.get(id)!)));
}

/**
 * Repeatedly removes the jobs that depend on nothing. From any job that remains, following upstreams ends in a cycle.
 */
function findCycle(edges: Edge[]): number[] | undefined {
  const upstreams = new Map<number, Set<number>>();
  const dependents = new Map<number, number[]>();
  for (const { job_id, upstream_id } of edges) {
    upstreams.set(job_id, (upstreams.get(job_id) ?? new Set<number>()).add(upstream_id));
    if (!dependents.get(upstream_id)?.push(job_id)) dependents.set(upstream_id, [job_id]);
  }
  const free = [...dependents.keys()].filter((id) => !upstreams.has(id));
  for (const id of free) {
    for (const dependent of dependents.get(id) ?? []) {
      const waits = upstreams.get(dependent)!;
      waits.delete(id);
      if (waits.size === 0 && upstreams.delete(dependent)) free.push(dependent);
    }
  }
  const trail = new Set<number>();
  let [id] = upstreams.keys();
  if (id === undefined) return undefined;
  for (; !trail.has(id!); [id] = upstreams.get(id!)!) trail.add(id!);
  return [...[...trail].slice([...trail].indexOf(id!)), id!];
}

/** Resolves to the edges that the edited jobs will have. */
export async function planDependencies(session: Session, edits: Edit[], { actor, lock }: PlanOptions): Promise<Edge[]> {
  const dependents = edits.filter((edit) => hasDependencies(edit.after));
  if (dependents.length === 0 && edits.every((edit) => edit.after)) return [];

  const named = dependents.flatMap(({ after }) => after!.triggers.flatMap((each) => upstreamsOf(after!.group, each)));
  const known = await findJobs(session, named, lock);
  const edited = new Map<number, Edit>();
  await new Pacer().each(edits, (edit) => {
    known.set(keyText(keyOf(edit.row)), edit.row);
    edited.set(edit.row.id, edit);
  });

  const edges = dependents.flatMap(({ row, after, path }) => {
    const ids = after!.triggers.flatMap((trigger, t) =>
      upstreamsOf(after!.group, trigger).map((key, u) => {
        const upstream = known.get(keyText(key));
        if (upstream?.definition) return upstream.id;
        throw invalidInput([
          { path: [...path, "triggers", t, "dependsOn", u], message: `there is no job "${jobLabel(key)}"` },
        ]);
      }),
    );
    return [...new Set(ids)].map((upstream_id) => ({ job_id: row.id, upstream_id }));
  });

  const stored = await readAllDependencies(session);
  const all = [...stored.filter((edge) => !edited.has(edge.job_id)), ...edges];

  const orphan = all.find((edge) => edited.has(edge.upstream_id) && !edited.get(edge.upstream_id)!.after);
  if (orphan) {
    const [upstream, dependent] = await labelsOf(session, [orphan.upstream_id, orphan.job_id], edits, actor);
    throw new CarillonError("conflict", `cannot delete ${upstream}: ${dependent} depends on it`);
  }
  const cycle = findCycle(all);
  if (cycle) {
    const path = dependents.find((edit) => cycle.includes(edit.row.id))?.path ?? [];
    const message = `these jobs would depend on each other: ${(await labelsOf(session, cycle, edits, actor)).join(" → ")}`;
    throw invalidInput([{ path: [...path, "triggers"], message }]);
  }
  return edges;
}

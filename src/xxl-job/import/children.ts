/** Turns XXL-JOB's child jobs into triggers. A child runs after each of its parents, so it gets a trigger for each. */
import type { ConvertedJob } from "./convert-job.js";
import type { XxlJob } from "./tables.js";

function leadsTo(children: Map<number, Set<number>>, from: number, to: number): boolean {
  // Iterating a set also visits what is added on the way.
  const reached = new Set([from]);
  for (const id of reached) for (const child of children.get(id) ?? []) reached.add(child);
  return reached.has(to);
}

/** `jobs` are those of `sources` that are imported, by id. */
export function linkChildren(
  sources: XxlJob[],
  jobs: Map<number, ConvertedJob>,
  note: (id: number, text: string) => void,
): void {
  const linked = new Map<number, Set<number>>();
  for (const { id, children } of sources) {
    const parent = jobs.get(id);
    const words = new Set(children.split(",").map((word) => word.trim()));
    for (const word of words) {
      const childId = /^\d+$/.test(word) ? Number(word) : NaN;
      const child = jobs.get(childId);
      // XXL-JOB passes over a job that names itself.
      if (word === "" || childId === id) continue;
      if (!parent) {
        if (child) note(childId, `it no longer runs after its parent ${id}, which is not imported`);
      } else if (!child) {
        note(id, `its child "${word}" is not an imported job`);
      } else if (leadsTo(linked, childId, id)) {
        note(id, `its child ${childId} is not carried over, as that would close a cycle`);
      } else if (!linked.get(id)?.has(childId)) {
        linked.set(id, (linked.get(id) ?? new Set<number>()).add(childId));
        const { group, name } = parent;
        child.triggers.push({ name: `after-${id}`, dependsOn: [group === child.group ? name : { group, name }] });
        if (parent.route === "broadcast")
          note(id, "its children run once, when all parts have succeeded, and not after each");
      }
    }
  }
}

/** Which executors of a pool some work may run on. The dashboard uses this too, so it imports nothing. */

/** Among an executor's tasks, this stands for every name. It is for one that cannot list them. */
export const ANY_TASK = "*";

export const hasTask = (tasks: Pick<ReadonlySet<string>, "has">, task: string): boolean =>
  tasks.has(task) || tasks.has(ANY_TASK);

export interface Placement {
  /** An executor needs all of these. */
  labels?: readonly string[] | undefined;
  /** An executor must be on one of these. */
  hosts?: readonly string[] | undefined;
}

/** Throws if a stored placement is damaged. It is checked on reading, because an error later would fail a whole batch. */
export function checkPlacement({ labels, hosts }: Placement): void {
  if ((labels && !Array.isArray(labels)) || (hosts && !(Array.isArray(hosts) && hosts.length > 0)))
    throw new Error("its labels or hosts are damaged");
}

export function fitsPlacement(
  executor: { host: string | null; labels: readonly string[] },
  { labels = [], hosts }: Placement,
): boolean {
  return labels.every((label) => executor.labels.includes(label)) && (!hosts || hosts.includes(executor.host ?? ""));
}

/** Tells placements apart, when it is put after a name. Empty if any executor will do. */
export function placementKey(placement: Placement | undefined): string {
  return placement?.labels || placement?.hosts ? `\n${placement.labels?.join()}\n${placement.hosts?.join()}` : "";
}

/** Words to follow "No executor", with a space before them. Empty if any executor will do. */
function describePlacement({ labels, hosts }: Placement): string {
  const quoted = (names: readonly string[]): string[] => names.map((name) => `"${name}"`);
  const where = hosts ? ` on ${quoted(hosts).join(" or ")}` : "";
  return labels ? `${where} labelled ${quoted(labels).join(" and ")}` : where;
}

export function describeLackOfExecutor(pool: string, task: string, placement: Placement = {}): string {
  return `No executor${describePlacement(placement)} in the pool "${pool}" has the task "${task}"`;
}

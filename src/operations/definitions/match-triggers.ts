/** Which of an edited job's triggers are its stored ones, and so keep their place and their count. No I/O. */
import type { JobKey } from "../../model/fields.js";
import { WHEN_KEYS } from "../../model/trigger.js";
import type { NamedTrigger } from "../../store/jobs/definitions.js";
import { dependentSeries } from "../../store/jobs/fired-series.js";
import type { TriggerRow } from "../../store/tables.js";
import { meaningOf } from "../../time/meaning.js";

export interface Matching {
  /** For each new trigger, the row that it keeps. */
  kept: (TriggerRow | undefined)[];
  /** The rows that none keeps, by name. */
  removed: Map<string, TriggerRow>;
}

const spellingOf = (trigger: NamedTrigger): string => JSON.stringify(WHEN_KEYS.map((key) => trigger[key]));

function scheduleOf(job: JobKey, trigger: NamedTrigger): string {
  try {
    return trigger.dependsOn ? dependentSeries(job, trigger) : meaningOf(trigger);
  } catch {
    // A damaged one equals nothing but itself.
    return spellingOf(trigger);
  }
}

export function matchTriggers(
  job: JobKey,
  before: ReadonlyMap<string, NamedTrigger>,
  after: NamedTrigger[],
  rows: TriggerRow[],
): Matching {
  const removed = new Map(rows.map((row) => [row.name, row]));
  const kept: Matching["kept"] = after.map(() => undefined);
  const pairBy = (keyOf: (trigger: NamedTrigger) => string | undefined): void => {
    if (removed.size === 0 || kept.every(Boolean)) return;
    const free = new Map<string | undefined, TriggerRow[]>();
    for (const [name, row] of removed) {
      const key = before.has(name) ? keyOf(before.get(name)!) : undefined;
      if (key !== undefined && !free.get(key)?.push(row)) free.set(key, [row]);
    }
    for (const [i, trigger] of after.entries()) {
      const row = (kept[i] ??= free.get(keyOf(trigger))?.shift());
      if (row) removed.delete(row.name);
    }
  };
  pairBy((trigger) => `${trigger.name}\n${spellingOf(trigger)}`);
  pairBy((trigger) => `${trigger.name}\n${scheduleOf(job, trigger)}`);
  pairBy((trigger) => scheduleOf(job, trigger));
  // A dependent has no times to start afresh from, and must not fire again for an instant because its list was edited.
  pairBy((trigger) => trigger.dependsOn && trigger.name);
  pairBy((trigger) => trigger.dependsOn && "");
  return { kept, removed };
}

/** From a stored job to the editor's draft, and from the draft to what is put. */
import type { JobInput } from "../../src/model/job.js";
import { type Job, type JobKey, MODEL, type Trigger, type TriggerKind } from "../app/model.js";
import { identity } from "../app/queries.js";
import { jobHref } from "../app/route.js";
import { withKind } from "./editor-kinds.js";

export const newTrigger = (): Trigger => withKind({}, "cron");

export const kindOf = (trigger: Trigger): TriggerKind =>
  MODEL.TRIGGER_KINDS.find((kind) => trigger[kind] !== undefined) ?? "cron";

export const draftName = (from: JobKey | undefined, copy = false): string =>
  from ? jobHref(from, copy ? "copy" : "edit") : "new job";

export const pausedTriggersOf = ({ status }: Job): string[] =>
  status.triggers.filter(({ pausedBy }) => pausedBy.includes("trigger")).map(({ name }) => name);

export function draftOf(stored: Job | undefined): JobInput {
  if (!stored) return { group: identity().groups?.[0], name: "", triggers: [newTrigger()] };
  const { status: _status, ...definition } = stored;
  return definition;
}

/** What is paused in the original starts paused in the copy. */
export function copyOf(stored: Job): JobInput {
  const triggers = Object.fromEntries(pausedTriggersOf(stored).map((name) => [name, { paused: true }]));
  const isHeld = stored.status.paused || Object.keys(triggers).length > 0;
  return {
    ...draftOf(stored),
    name: `${stored.name}-copy`,
    task: stored.task ?? stored.name,
    initial: isHeld ? { paused: stored.status.paused, triggers } : undefined,
  };
}

/**
 * To the scheduler, an unnamed trigger that takes a removed one's place is an edit of it, and keeps its pause. Here it is
 * known to be new, so it gets a name that says so.
 */
function withNewNames(triggers: Trigger[], stored: Trigger[]): Trigger[] {
  const taken = new Set(triggers.map(({ name }) => name));
  if (stored.every(({ name }) => taken.has(name))) return triggers;
  for (const { name } of stored) taken.add(name);
  return triggers.map((trigger) => {
    if (trigger.name !== undefined) return trigger;
    let number = 2;
    while (taken.has(`${kindOf(trigger)}-${number}`)) number++;
    const name = `${kindOf(trigger)}-${number}`;
    taken.add(name);
    return { ...trigger, name };
  });
}

/** `edited` is undefined for a new job. */
export function jobToPut(draft: JobInput, edited: Job | undefined): JobInput {
  const triggers = withNewNames((draft.triggers ?? []) as Trigger[], edited?.triggers ?? []);
  const starts = Object.entries(draft.initial?.triggers ?? {}).filter(([name]) =>
    triggers.some((trigger) => trigger.name === name),
  );
  return { ...draft, triggers, initial: draft.initial && { ...draft.initial, triggers: Object.fromEntries(starts) } };
}

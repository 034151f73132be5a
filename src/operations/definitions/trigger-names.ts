import { invalidInput, type Issue } from "../../model/errors.js";
import { hashText } from "../../model/ids.js";
import { kindOf, type Trigger, TRIGGER_KINDS } from "../../model/trigger.js";
import type { NamedTrigger } from "../../store/jobs/definitions.js";

const hashedName = (content: Trigger): string => `${kindOf(content)}-${hashText(JSON.stringify(content)).toString(36)}`;

/** Whether its name is one that it could have been given for want of any. */
export function hasDefaultName({ name, ...content }: NamedTrigger): boolean {
  // A damaged trigger has no kind.
  return TRIGGER_KINDS.some(
    (kind) => kind in content && name.startsWith(kind) && [kind, hashedName(content)].includes(name),
  );
}

/**
 * An unnamed trigger is named after its kind, with a hash of its content if that is ambiguous. Reordering renames none.
 */
export function nameTriggers(triggers: Trigger[], path: Issue["path"]): NamedTrigger[] {
  const taken = new Set<string>();
  const unnamed = new Map<string, number>();
  triggers.forEach((trigger, i) => {
    if (trigger.name === undefined) {
      unnamed.set(kindOf(trigger), (unnamed.get(kindOf(trigger)) ?? 0) + 1);
    } else if (taken.has(trigger.name)) {
      throw invalidInput([{ path: [...path, i, "name"], message: `two triggers are named "${trigger.name}"` }]);
    } else {
      taken.add(trigger.name);
    }
  });
  return triggers.map(({ name, ...content }) => {
    if (name !== undefined) return { name, ...content };
    const kind = kindOf(content);
    const alone = unnamed.get(kind) === 1 && !taken.has(kind);
    const stem = alone ? kind : hashedName(content);
    let free = stem;
    for (let copy = 2; taken.has(free); copy++) free = `${stem}-${copy}`;
    taken.add(free);
    return { name: free, ...content };
  });
}

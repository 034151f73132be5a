/** Apart from the schemas, so that the command line and the dashboard can put a change into words without them. */
import type { FieldChange } from "./field-change.js";
import type { Json } from "./json.js";

/** A text of several lines is quoted, or nobody could tell where the old one ends and the new one begins. */
const show = (value: Json): string =>
  typeof value === "string" && !value.includes("\n") ? value : JSON.stringify(value);

export const CHANGE_WORDS = {
  none: "(none)",
  byHand: "by hand",
  added: "added",
  removed: "removed",
  changed: "changed",
};

/** What happened to the field, such as `5m → 10m` or `added region; removed zone`. */
export function describeChange(change: FieldChange, words = CHANGE_WORDS): string {
  const { field, from, to } = change;
  if (from !== undefined || to !== undefined) {
    const absent = field === "source" ? words.byHand : words.none;
    return `${show(from ?? absent)} → ${show(to ?? absent)}`;
  }
  const lists = (["added", "removed", "changed"] as const).flatMap((key) =>
    change[key] ? `${words[key]} ${change[key].join(", ")}` : [],
  );
  return lists.join("; ") || words.changed;
}

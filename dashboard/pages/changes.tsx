import type { ReactNode } from "react";
import { CHANGE_WORDS, describeChange } from "../../src/model/describe-change.js";
import type { FieldChanges } from "../../src/model/field-change.js";
import { number, t } from "../app/words.js";

/** The fields that an edit changed, with their old and new values. */
export function Changes({ changes = [], omitted }: FieldChanges): ReactNode {
  if (changes.length === 0) return null;
  const words: typeof CHANGE_WORDS = {
    none: t(CHANGE_WORDS.none, "（无）"),
    byHand: t(CHANGE_WORDS.byHand, "手动"),
    added: t(CHANGE_WORDS.added, "新增"),
    removed: t(CHANGE_WORDS.removed, "移除"),
    changed: t(CHANGE_WORDS.changed, "修改"),
  };
  return (
    <ul className="changes">
      {changes.map((change, i) => (
        <li key={i}>
          <code>{change.field}</code> {describeChange(change, words)}
        </li>
      ))}
      {omitted && <li>{t(`and ${number(omitted)} more`, `另有 ${number(omitted)} 项`)}</li>}
    </ul>
  );
}

export function editName(edit: string): string {
  const names: Record<string, string> = {
    created: t("Created", "已创建"),
    updated: t("Edited", "已修改"),
    deleted: t("Deleted", "已删除"),
    "taken-over": t("Taken over", "已接管"),
  };
  return names[edit] ?? edit;
}

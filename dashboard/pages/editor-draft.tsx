/** What the forms for a job and for a calendar share, so that no edit is lost: one's own, or someone else's. */
import { type ReactNode, useEffect, useState } from "react";
import { ApiError } from "../app/api.js";
import { forgetDraft, keepDraft, readDraft } from "../app/drafts.js";
import { identity, useChange } from "../app/queries.js";
import { t } from "../app/words.js";
import { Check } from "../ui/fields.js";
import { Notice, Problem } from "../ui/page.js";
import { merge, type Merged } from "./editor-merge.js";

interface State<Stored, Draft> {
  /** What was stored when the edit began. Saving expects its version. */
  base: Stored | undefined;
  draft: Draft;
}

export interface Editing<Stored, Draft> extends State<Stored, Draft> {
  setDraft(this: void, draft: Draft): void;
  /** For a change that does not come from one field. It raises `generation`. */
  replace(this: void, draft: Draft): void;
  /** A key for fields that keep their own text, which must be made afresh when the draft changes under them. */
  generation: number;
  /** Once it is saved or discarded. */
  forget(this: void): void;
  /** Says where the draft came from, if not from this visit to the form alone. */
  notice: ReactNode;
  /** Moves the edit onto what is stored now, which is undefined if that has been deleted. */
  rebase(this: void, latest: Stored | undefined): void;
}

const storedName = (name: string): string => `${identity().name}\n${name}`;

export const hasDraft = (name: string): boolean => readDraft(storedName(name)) !== null;

function describeMerge({ taken, clashes }: Merged<unknown>): string {
  const [theirs, both] = [taken.join(", "), clashes.join(", ")];
  return [
    theirs && t(`Their changes are now in the form: ${theirs}.`, `对方的修改已并入表单：${theirs}。`),
    both && t(`You both changed ${both}, and your value is kept.`, `双方都修改了 ${both}，已保留你的值。`),
    t("Check it, and save again.", "请检查后再次保存。"),
  ]
    .filter(Boolean)
    .join("\n");
}

const warnOfLoss = (event: Event): void => event.preventDefault();

/** `name` tells this form's draft from those of others. */
export function useDraft<Stored, Draft>(
  name: string,
  stored: Stored | undefined,
  draftOf: (stored: Stored | undefined) => Draft,
): Editing<Stored, Draft> {
  const [key] = useState(() => storedName(name));
  const [kept] = useState(() => readDraft(key) as State<Stored, Draft> | null);
  const [state, setState] = useState((): State<Stored, Draft> => {
    // A kept draft goes on resting on its old base only if what is stored now reads otherwise.
    const isBehind = kept && JSON.stringify(draftOf(kept.base)) !== JSON.stringify(draftOf(stored));
    return isBehind ? kept : { base: stored, draft: kept?.draft ?? draftOf(stored) };
  });
  const [generation, setGeneration] = useState(0);
  const [origin, setOrigin] = useState<"kept" | Merged<Draft> | undefined>(kept ? "kept" : undefined);
  const { base, draft } = state;
  const isEdited = JSON.stringify(draft) !== JSON.stringify(draftOf(base));

  useEffect(() => {
    if (!isEdited) return forgetDraft(key);
    keepDraft(key, state);
    // Closing the tab ends its storage.
    addEventListener("beforeunload", warnOfLoss);
    return () => removeEventListener("beforeunload", warnOfLoss);
  }, [key, state, isEdited]);

  const restart = (next: State<Stored, Draft>, from: typeof origin): void => {
    setState(next);
    setOrigin(from);
    setGeneration((last) => last + 1);
  };
  const notice =
    origin === "kept" ? (
      <Notice tone="busy">
        {t("These are the changes that you left unsaved.", "这是你上次未保存的修改。")}
        <button type="button" onClick={() => restart({ base: stored, draft: draftOf(stored) }, undefined)}>
          {t("Start again", "重新开始")}
        </button>
      </Notice>
    ) : (
      origin && <Notice tone="busy">{describeMerge(origin)}</Notice>
    );
  return {
    ...state,
    generation,
    notice,
    setDraft: (next) => setState((last) => ({ ...last, draft: next })),
    replace: (next) => restart({ base, draft: next }, origin),
    forget: () => forgetDraft(key),
    rebase(latest) {
      const merged = merge(draftOf(base), draft, draftOf(latest ?? base));
      restart({ base: latest, draft: merged.value }, merged);
    },
  };
}

/** Whether a save was refused because what is stored is no longer the version that the draft rests on. */
export const isOutdated = (error: unknown): boolean =>
  error instanceof ApiError && error.code === "conflict" && error.issues[0]?.path[0] === "ifVersion";

export function unlessMissing(error: ApiError): undefined {
  if (error.code !== "not-found") throw error;
  return undefined;
}

export function Outdated({ children, rebase }: { children: string; rebase: () => Promise<void> }): ReactNode {
  const change = useChange(rebase);
  return (
    <>
      <Notice tone="bad">
        {children}
        <button type="button" onClick={change.start}>
          {t("Combine their changes with mine", "合并双方的修改")}
        </button>
      </Notice>
      <Problem error={change.error} />
    </>
  );
}

interface TakeOverProps {
  what: "job" | "calendar";
  source: string | null | undefined;
  value: boolean;
  onChange: (value: boolean) => void;
}

export function TakeOver({ what, source, ...check }: TakeOverProps): ReactNode {
  if (!source) return null;
  return (
    <Notice tone="warn">
      <p>
        {t(
          `This ${what} belongs to the source "${source}", and is best changed there. Saving here takes it over: that source will no longer change it unless forced.`,
          `该${what === "job" ? "作业" : "日历"}属于来源“${source}”，最好在那里修改。在此保存会接管它：除非强制，该来源将不再能修改它。`,
        )}
      </p>
      <Check label={t("Take it over", "接管它")} required {...check} />
    </Notice>
  );
}

import { type ReactNode, useEffect } from "react";
import { credential } from "../app/credential.js";
import { Store, useStore } from "../app/store.js";
import { errorText, t, type Tone } from "../app/words.js";

const TOAST_LIFE = 6000;
const toast = new Store<{ text: string; tone: Tone } | undefined>(undefined);
const dismiss = (): void => toast.set(undefined);

// What was begun before a sign-out may end after it, and is not for the next person to read.
credential.subscribe(dismiss);

export const announce = (text: string, tone: Tone = "good"): void => toast.set({ text, tone });

/** What it shows goes when the reader leaves the `page`. */
export function Toast({ page }: { page: string }): ReactNode {
  const shown = useStore(toast);
  useEffect(() => dismiss, [page]);
  useEffect(() => {
    // A failure stays until it has been read.
    const timer = shown?.tone === "bad" ? undefined : setTimeout(dismiss, TOAST_LIFE);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div className="toast" role="status">
      {shown && (
        <div className={`notice ${shown.tone}`}>
          {errorText(shown.text)}
          <button className="quiet" aria-label={t("Dismiss", "关闭")} onClick={dismiss}>
            ✕
          </button>
        </div>
      )}
    </div>
  );
}

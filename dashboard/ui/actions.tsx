/** Buttons that change something, and the dialogs that ask first. */
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Name } from "../app/model.js";
import { may, useChange } from "../app/queries.js";
import { Store, useStore } from "../app/store.js";
import { t, type Tone } from "../app/words.js";
import { Problem } from "./page.js";

const TOAST_LIFE = 6000;
const toast = new Store<{ text: string; tone: Tone } | undefined>(undefined);

export const announce = (text: string, tone: Tone = "good"): void => toast.set({ text, tone });

export function Toast(): ReactNode {
  const shown = useStore(toast);
  useEffect(() => {
    // A failure stays until it has been read.
    const timer = shown?.tone === "bad" ? undefined : setTimeout(() => toast.set(undefined), TOAST_LIFE);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div className="toast" role="status">
      {shown && (
        <div className={`notice ${shown.tone}`}>
          {shown.text}
          <button className="quiet" aria-label={t("Dismiss", "关闭")} onClick={() => toast.set(undefined)}>
            ✕
          </button>
        </div>
      )}
    </div>
  );
}

interface DialogProps {
  title: string;
  /** The label of the button that carries it out. With none, the dialog only informs. */
  verb?: string;
  danger?: boolean;
  run?: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, verb, danger, run, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();
  const change = useChange(async () => run?.());
  useEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          change.mutate(undefined, { onSuccess: close });
        }}
      >
        <h2>{title}</h2>
        {children}
        <Problem error={change.error} />
        <div className="actions">
          <button type="button" onClick={close}>
            {t("Close", "关闭")}
          </button>
          {verb && (
            <button className={danger ? "danger" : "primary"} disabled={change.isPending}>
              {verb}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

interface ButtonProps {
  /** The button is left out if the token may not call this. */
  needs: Name;
  look?: "primary" | "quiet";
  children: string;
}

export function Opener({
  needs,
  look,
  children,
  dialog,
}: ButtonProps & { dialog: (onClose: () => void) => ReactNode }): ReactNode {
  const [open, setOpen] = useState(false);
  if (!may(needs)) return null;
  return (
    <>
      <button type="button" className={look} onClick={() => setOpen(true)}>
        {children}
      </button>
      {open && dialog(() => setOpen(false))}
    </>
  );
}

export function Action({
  run,
  confirm,
  disabled,
  ...button
}: ButtonProps & { run: () => Promise<unknown>; confirm?: string; disabled?: boolean }): ReactNode {
  const change = useChange(() => run().catch((error: Error) => announce(error.message, "bad")));
  const { needs, look, children: label } = button;
  if (confirm) {
    const ask = (onClose: () => void): ReactNode => (
      <Dialog title={label} verb={label} danger run={run} onClose={onClose}>
        <p>{confirm}</p>
      </Dialog>
    );
    return <Opener {...button} dialog={ask} />;
  }
  // Not by the `disabled` attribute, which would take the keyboard's place away.
  const inert = disabled || change.isPending;
  return (
    may(needs) && (
      <button type="button" className={look} aria-disabled={inert} onClick={() => inert || change.mutate()}>
        {label}
      </button>
    )
  );
}

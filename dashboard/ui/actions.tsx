/** Buttons that change something, and the dialogs that ask first. */
import { type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import type { Name } from "../app/model.js";
import { may, useChange } from "../app/queries.js";
import { t } from "../app/words.js";
import { useGoToComplaint } from "./complaints.js";
import { Problem } from "./page.js";
import { announce } from "./toast.js";

/**
 * The scheduler may have answered the first click of a double click before the second comes. That one would then repeat
 * the change, or undo it by the button that has taken the first one's place.
 */
const isSecondClick = ({ detail }: MouseEvent): boolean => detail > 1;

/** For a button that sends a form. */
export function ignoreSecondClick(event: MouseEvent): void {
  if (isSecondClick(event)) event.preventDefault();
}

interface DialogProps {
  title: string;
  /** The label of the button that carries it out. With none, the dialog only informs. */
  verb?: string;
  danger?: boolean;
  /** The dialog closes once it succeeds, unless it resolves to false. */
  run?: () => Promise<unknown>;
  onClose: () => void;
  /** Told what the scheduler found wrong with the input, so that the fields can show it. */
  onIssues?: (issues: Issue[]) => void;
  children: ReactNode;
}

export function Dialog({ title, verb, danger, run, onClose, onIssues, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();
  const change = useChange(async () => {
    onIssues?.([]);
    const result = await run?.().catch((error: Error & { issues?: Issue[] }) => {
      onIssues?.(error.issues ?? []);
      throw error;
    });
    if (result !== false) close();
  });
  useGoToComplaint(dialog, change.error);
  useEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          change.start();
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
            <button className={danger ? "danger" : "primary"} disabled={change.isPending} onClick={ignoreSecondClick}>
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
      <button type="button" className={look} onClick={(event) => isSecondClick(event) || setOpen(true)}>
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
  const click = (event: MouseEvent): void => {
    if (!disabled && !isSecondClick(event)) change.start();
  };
  return (
    may(needs) && (
      <button type="button" className={look} aria-disabled={inert} onClick={click}>
        {label}
      </button>
    )
  );
}

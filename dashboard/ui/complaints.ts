/** What the fields on the page say is wrong with them, so that a form's own notice need not say it again. */
import { type RefObject, useEffect, useLayoutEffect } from "react";
import { Store, useStore } from "../app/store.js";

const shown = new Store<string[]>([]);

export function useComplaint(complaint: string | undefined): void {
  useLayoutEffect(() => {
    if (complaint === undefined) return undefined;
    shown.set([...shown.value, complaint]);
    return () => shown.set(shown.value.toSpliced(shown.value.indexOf(complaint), 1));
  }, [complaint]);
}

export const useShownComplaints = (): string[] => useStore(shown);

/** At each refusal, takes the reader to the first field that is marked, even in a part of the form that is folded away. */
export function useGoToComplaint(form: RefObject<HTMLElement | null>, refusal: Error | null): void {
  useEffect(() => {
    const field = refusal && form.current?.querySelector<HTMLElement>("[aria-invalid=true]");
    field?.closest("details")?.setAttribute("open", "");
    field?.focus();
  }, [form, refusal]);
}

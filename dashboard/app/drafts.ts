/** Unsaved edits, kept for the tab so that they outlast leaving their form, a reload and a session that runs out. */

const PREFIX = "carillon.draft.";

export const readDraft = (name: string): unknown => JSON.parse(sessionStorage.getItem(PREFIX + name) ?? "null");

export const forgetDraft = (name: string): void => sessionStorage.removeItem(PREFIX + name);

export function keepDraft(name: string, draft: unknown): void {
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(draft));
  } catch {
    // The storage is full. The form still has the draft, and an older one must not come back in its place.
    forgetDraft(name);
  }
}

/** A draft may hold a job's data, which the next person at this computer must not find. */
export function forgetEveryDraft(): void {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}

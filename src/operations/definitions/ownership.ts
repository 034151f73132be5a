/** Whether a put may change a stored job or calendar, and who owns it afterwards. No I/O. */
import { CarillonError } from "../../model/errors.js";
import type { DefinitionsRequest } from "./request.js";

export interface Owner {
  /** Null if by hand. */
  source: string | null;
  /** The source from which a hand took it over, while the definition is still the one that this source put. */
  taken_from: string | null;
}

/** The owner of a definition that this request changes. */
export const ownerOf = ({ source }: DefinitionsRequest): Owner => ({ source: source ?? null, taken_from: null });

/**
 * The new owner, if a put of the very definition that is stored makes one. `isFree` is true if anyone may take it.
 *
 * A source that catches up with what a hand has put becomes the owner. One that only repeats what was taken from it
 * does not, or its next start would undo the takeover.
 */
export function newOwnerOfUnchanged(old: Owner, request: DefinitionsRequest, isFree: boolean): Owner | undefined {
  const source = request.source ?? null;
  if (source === old.source || request.ifAbsent) return undefined;
  if (request.onConflict === "force") return { source, taken_from: source === null ? old.source : null };
  const adopts = source !== null && (isFree || (old.source === null && old.taken_from !== source));
  return adopts ? ownerOf(request) : undefined;
}

/** Why what is stored is to be kept, if it is someone else's. Throws instead if the request says to refuse. */
export function whyKept(label: string, old: Owner, request: DefinitionsRequest): string | undefined {
  if (old.source === (request.source ?? null) || request.onConflict === "force") return undefined;
  const reason = old.source === null ? "it was last put by hand" : `it belongs to the source "${old.source}"`;
  if (request.onConflict === "keep") return reason;
  throw new CarillonError("conflict", `cannot change ${label}: ${reason}; use force (--force) to take it over`);
}

/** `stored` is 0 if there is no such thing. Its row must be locked, or two writers could both pass. */
export function requireVersion(label: string, stored: number, expected: number): void {
  if (stored === expected) return;
  const message =
    expected === 0
      ? `${label} already exists`
      : stored === 0
        ? `${label} has been deleted since its version ${expected} was read`
        : `${label} has been changed since its version ${expected} was read, and is now at version ${stored}`;
  throw new CarillonError("conflict", message, [{ path: ["ifVersion"], message }]);
}

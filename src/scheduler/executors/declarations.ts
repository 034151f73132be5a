/** Turns the jobs that an executor declares into the form in which they are stored and compared. No I/O. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { DeclaredJob, Introduction } from "../../link/messages.js";
import { CarillonError } from "../../model/errors.js";
import { jobSchema, type ParsedJob } from "../../model/job.js";
import type { Trigger } from "../../model/trigger.js";
import { validate } from "../../model/validate.js";
import { nameTriggers } from "../../operations/definitions/trigger-names.js";
import { withNamedWeekdays } from "../../time/numbered-weekdays.js";

export interface Declaration {
  job: ParsedJob;
  hash: string;
}

export interface Declarations {
  valid: Declaration[];
  /** The names of the jobs that could not be read. Those have not been taken out of the code. */
  invalid: string[];
}

/** Saying these is the same as saying nothing. The list must never change, or old declarations would look new. */
const UNSAID: Record<string, unknown> = { group: "default", route: "round-robin", overlap: "wait", triggers: [] };

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Of what the code says, before defaults are filled in or anything is respelled, and in whichever pool. */
function hashOf({ executor: _pool, ...declared }: DeclaredJob, unsaid: Record<string, unknown>): string {
  const said = Object.entries(declared).filter(([key, value]) => !isDeepStrictEqual(value, unsaid[key]));
  return createHash("sha256")
    .update(JSON.stringify(Object.fromEntries(said), withSortedKeys))
    .digest("base64url")
    .slice(0, 16);
}

/**
 * An executor of 0.1.0 may declare numbered weekdays that are now refused. They get the spelling, and keep the trigger
 * names, that the store's migration left. Anything malformed is passed on for validation to refuse.
 */
function respelled(triggers: Trigger[] | undefined): Trigger[] | undefined {
  try {
    return triggers && nameTriggers(triggers, []).map(withNamedWeekdays);
  } catch {
    return triggers;
  }
}

export function readDeclarations(
  { pool, jobs = [], policies }: Pick<Introduction, "pool" | "jobs" | "policies">,
  onInvalid: (name: string, error: CarillonError) => void,
): Declarations {
  // An executor of 0.1.0, which sends no policies, adds this default to what the code says.
  const unsaid = policies ? UNSAID : { ...UNSAID, recover: false };
  const found: Declarations = { valid: [], invalid: [] };
  for (const declared of jobs) {
    const { revision: _revision, ...given } = declared;
    try {
      const triggers = respelled(given.triggers as Trigger[] | undefined);
      const job = validate(jobSchema, { ...given, executor: pool, triggers });
      found.valid.push({ job, hash: hashOf(declared, unsaid) });
    } catch (error) {
      if (!(error instanceof CarillonError)) throw error;
      found.invalid.push(given.name);
      onInvalid(given.name, error);
    }
  }
  return found;
}

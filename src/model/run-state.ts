/** The states of a run. This imports nothing, so that the command line and the dashboard can use it without loading zod. */

export const OPEN_STATES = ["pending", "running"] as const;
/** The ways to end badly after having started. */
export const FAILURE_STATES = ["failed", "timed-out", "lost"] as const;
/** Instants that got no run: `skipped` by the overlap policy, `misfired` by the misfire policy. */
export const MISSED_STATES = ["skipped", "misfired"] as const;
export const FINISHED_STATES = ["succeeded", "cancelled", ...FAILURE_STATES, ...MISSED_STATES] as const;
export const RUN_STATES = [...OPEN_STATES, ...FINISHED_STATES] as const;

export type RunState = (typeof RUN_STATES)[number];
export type FinishedState = (typeof FINISHED_STATES)[number];

export function isFailure(state: string): state is (typeof FAILURE_STATES)[number] {
  return (FAILURE_STATES as readonly string[]).includes(state);
}

export const hasFinished = ({ state }: { state: string }): boolean => state !== "pending" && state !== "running";

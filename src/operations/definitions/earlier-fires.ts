/** What a job's removed triggers have fired, so that the triggers which follow them do not fire it again. */
import type { JobKey } from "../../model/fields.js";
import type { NamedTrigger } from "../../store/jobs/definitions.js";
import { readFiredInstants, type SeriesInstant } from "../../store/jobs/fired.js";
import { removedTriggersSeries } from "../../store/jobs/fired-series.js";
import { ROWS_PER_TURN, type Session, slices } from "../../store/session.js";
import { DAY } from "../../time/civil.js";
import { parseInstant } from "../../time/index.js";
import type { InstantSet } from "../../time/instant-set.js";

/**
 * A fire lies in the future if it was committed early, or if the clock has gone back since. One that is further ahead
 * than this was made by a wrong clock, and must not keep a new schedule from firing until then.
 */
export const FURTHEST_FIRE_AHEAD = DAY;

export const instantOfAt = ({ at, timeZone }: NamedTrigger): number => parseInstant(at!, timeZone);

/** For each job, the last instants of the triggers that earlier writes removed, as far as they bear on `triggers`. */
export async function readEarlierFires<Job extends JobKey & { triggers: NamedTrigger[] }>(
  session: Session,
  jobs: Job[],
  now: number,
): Promise<Map<Job, InstantSet>> {
  const found = new Map<Job, InstantSet>();
  for (const some of slices(jobs, ROWS_PER_TURN)) {
    const series = some.map(removedTriggersSeries);
    const wanted = some.flatMap(({ triggers }, i) =>
      [now + FURTHEST_FIRE_AHEAD, ...triggers.filter(({ at }) => at).map(instantOfAt)].map((instant): SeriesInstant => [
        series[i]!,
        instant,
      ]),
    );
    const fired = await readFiredInstants(session, wanted);
    for (const [i, job] of some.entries()) found.set(job, fired.get(series[i]!)!);
  }
  return found;
}

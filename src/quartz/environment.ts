/** Says Quartz's settings as Carillon's environment variables. */
import { formatDuration } from "../time/duration.js";
import type { Settings } from "./sources/settings.js";

const LONGEST_CLUSTER = 20;

function clusterName(schedulerName: string): string | undefined {
  const words = schedulerName
    .normalize()
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return words?.join("_").slice(0, LONGEST_CLUSTER);
}

/** Only what the sources say; Carillon's own defaults hold for the rest, and wherever schedulers disagree. */
export function environmentOf(all: (Settings | undefined)[]): Record<string, string> {
  const agreed = <Key extends keyof Settings>(key: Key): Settings[Key] | undefined =>
    all.every((each) => each?.[key] === all[0]?.[key]) ? all[0]?.[key] : undefined;
  const [schedulerName, startDelay] = [agreed("schedulerName"), agreed("startDelay")];
  const threads = all.reduce((sum, each) => sum + (each?.threads ?? NaN), 0);
  const variables = {
    CARILLON_CLUSTER: schedulerName && clusterName(schedulerName),
    CARILLON_CONCURRENCY: threads && String(threads),
    CARILLON_START_DELAY: startDelay && formatDuration(startDelay),
    CARILLON_STANDBY: agreed("autoStartup") === false && "true",
  };
  return Object.fromEntries(Object.entries(variables).filter((entry): entry is [string, string] => Boolean(entry[1])));
}

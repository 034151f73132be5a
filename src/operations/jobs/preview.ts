/** Shows what a trigger that is being written would do. */
import { z } from "zod";
import { type JobKey, jobKeySchema } from "../../model/fields.js";
import { isoTime } from "../../model/run.js";
import { type Trigger, type TriggerInput, triggerSchema } from "../../model/trigger.js";
import { atField } from "../../model/validate.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, definitionOf } from "../../store/jobs/definitions.js";
import { requireJob } from "../../store/jobs/rows.js";
import { readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import { firstFire, zoneOf } from "../../time/compile.js";
import { operation } from "../calls/operation.js";
import { readEarlierFires } from "../definitions/earlier-fires.js";
import { planTriggers } from "../definitions/plan-triggers.js";
import {
  describeTrigger,
  descriptionSchema,
  languageSchema,
  nextInstants,
  type TriggerPosition,
} from "./describe-trigger.js";

/**
 * The position that a trigger would have once put. If it replaces a stored one, it is planned as that edit would be.
 */
async function positionOncePut(
  db: Session,
  trigger: Trigger,
  key: JobKey | undefined,
  now: number,
): Promise<[TriggerPosition, Calendars]> {
  const job = key && (await requireJob(db, key));
  const before = job && definitionOf(job);
  const old = before?.triggers.find((each) => each.name === trigger.name);
  const calendars = await readCalendars(db, calendarNames(old ? [trigger, old] : [trigger]));
  if (!job || !old) {
    const next = trigger.dependsOn
      ? null
      : atField(["definition"], () => firstFire(trigger, { anchor: now, calendars }, now));
    return [{ anchor: now, restart: null, next_at: next }, calendars];
  }
  const rows = (await readTriggers(db, [job.id])).get(job.id)?.filter((row) => row.name === old.name) ?? [];
  const spent = await spentDelays(db, before, rows);
  const after = [{ ...trigger, name: old.name }];
  const [earlierFires] = (await readEarlierFires(db, [{ ...key, triggers: after }], now)).values();
  const change = { job, before, after, rows, spent, earlierFires, paused: 0, path: [] };
  return [planTriggers(change, { now, calendars, oldCalendars: calendars }).rows[0]!, calendars];
}

const previewOptions = z.strictObject({
  job: jobKeySchema.optional().describe("The job whose trigger of the same name it would replace"),
  language: languageSchema,
  count: z.int().min(0).max(100).default(5),
});

export const previewTrigger = operation({
  summary: "Say a trigger in words, with the instants that it would have if it were put now. Nothing is stored.",
  role: "viewer",
  route: "POST /preview",
  input: previewOptions.extend({ definition: triggerSchema }),
  output: descriptionSchema.extend({
    local: z.array(z.iso.datetime({ local: true })).describe("The same instants on the trigger's wall clock"),
  }),
  scope: ({ job }) => (job ? [job.group] : []),
  args: (definition: TriggerInput, options?: z.input<typeof previewOptions>) => ({ definition, ...options }),
  async handler({ definition, job, language, count }, { db, now }) {
    const [position, calendars] = await positionOncePut(db, definition, job, now());
    const instants = nextInstants(definition, position, calendars, count);
    const zone = zoneOf(definition);
    return {
      words: await describeTrigger(definition, language),
      next: instants.map((instant) => isoTime(instant)),
      local: instants.map((instant) => isoTime(zone.wallAt(instant)).slice(0, -1)),
    };
  },
});

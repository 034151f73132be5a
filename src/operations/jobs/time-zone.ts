import { z } from "zod";
import { atField } from "../../model/validate.js";
import type { StoredJob } from "../../store/jobs/definitions.js";
import type { Zone } from "../../time/zone.js";
import { findZone } from "../../time/zone-names.js";

export const timeZoneField = z
  .string()
  .max(64)
  .optional()
  .describe("Where a time without an offset is read; if left out, the zone that the job's triggers share, or else UTC");

/** People speak of a job's times in the job's own zone. */
export function zoneForJob(job: StoredJob | undefined, asked: string | undefined): { name: string; zone: Zone } {
  const used = new Set(job?.triggers.filter((each) => !each.dependsOn).map((each) => each.timeZone));
  const name = asked ?? (used.size === 1 ? [...used][0] : undefined);
  return { name: name ?? "UTC", zone: atField(["timeZone"], () => findZone(name)) };
}

/** Reading one of a job's versions, and making it the present one again. */
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { fieldChangesSchema } from "../../model/field-change.js";
import { type JobKey, jobKeySchema, jobLabel } from "../../model/fields.js";
import { groupsNamedBy } from "../../model/groups-named.js";
import { jobFields, jobSchema } from "../../model/job.js";
import { validate } from "../../model/validate.js";
import { definitionOf, type StoredJob } from "../../store/jobs/definitions.js";
import { findJob, requireJob } from "../../store/jobs/rows.js";
import { findVersion } from "../../store/jobs/versions.js";
import type { Session } from "../../store/session.js";
import { requireGroups, requirePools } from "../calls/access.js";
import { lookup, operation } from "../calls/operation.js";
import { changesOfJob } from "../definitions/audit-entries.js";
import { type DefinitionsRequest, putGuards } from "../definitions/request.js";
import { previewDefinitions, writeAndView } from "../definitions/write.js";
import { changeOf, changeSchema } from "./put.js";
import { type JobRef, keyFrom, ownGroup } from "./ref.js";

const versionKey = jobKeySchema.extend({ version: z.int32().min(1) });

async function requireVersionOf(db: Session, { version, ...key }: JobKey & { version: number }): Promise<StoredJob> {
  const job = (await findJob(db, key)) ?? (await requireJob(db, key));
  const row = version === job.version ? job : await findVersion(db, job.id, version);
  const definition = row && definitionOf(row);
  if (definition) return definition;
  throw new CarillonError(
    "not-found",
    version > job.version
      ? `${jobLabel(key)} has no version ${version}; its latest is ${job.version}`
      : `version ${version} of ${jobLabel(key)} is a deletion, or was replaced too long ago to be kept`,
  );
}

export const getJobVersion = lookup({
  summary: "Read the definition that a job had in one of its versions.",
  role: "viewer",
  route: "GET /jobs/:group/:name/versions/:version",
  input: versionKey,
  output: z.object(jobFields) as z.ZodType<StoredJob>,
  scope: ownGroup,
  args: (job: JobRef, version: number) => ({ ...keyFrom(job), version }),
  handler: (input, { db }) => requireVersionOf(db, input),
});

const restoreOptions = z.strictObject({
  ...putGuards,
  dryRun: z.boolean().default(false).describe("Says what would happen, and changes nothing"),
});

export const restoreJob = operation({
  summary: "Put one of a job's past definitions again, as a new version. It brings a deleted job back.",
  role: "operator",
  route: "POST /jobs/:group/:name/versions/:version/restore",
  input: versionKey.extend(restoreOptions.shape),
  output: changeSchema.extend(fieldChangesSchema.shape),
  scope: ownGroup,
  args: (job: JobRef, version: number, options?: z.input<typeof restoreOptions>) => ({
    ...keyFrom(job),
    version,
    ...options,
  }),
  async handler({ force, ifVersion, dryRun, ...wanted }, context) {
    const { db, actor } = context;
    const job = validate(jobSchema, await requireVersionOf(db, wanted));
    // Someone who reaches more than this actor may have put that version.
    requireGroups(actor, groupsNamedBy(job));
    await requirePools(db, actor, [job.executor]);
    const request: DefinitionsRequest = {
      jobs: [job],
      onConflict: force ? "force" : "refuse",
      ifVersion,
      restored: wanted.version,
      pathOf: () => [],
    };
    const carryOut = dryRun ? previewDefinitions : writeAndView;
    return (await carryOut(context, request, (plan) => ({ ...changeOf(plan), ...changesOfJob(plan) }))).jobs[0]!;
  },
});

import { z } from "zod";
import { type JobKey, jobKeySchema, nameSchema } from "../../model/fields.js";
import { groupsNamedBy } from "../../model/groups-named.js";
import { type Trigger, type TriggerInput, triggerSchema } from "../../model/trigger.js";
import { type NamedTrigger, requireDefinition } from "../../store/jobs/definitions.js";
import { requireJob } from "../../store/jobs/rows.js";
import { type Context, lookup, operation } from "../calls/operation.js";
import { writeDefinitions } from "../definitions/write.js";
import { pauseTrigger, requireTrigger } from "./pausing.js";
import { previewTrigger } from "./preview.js";
import { type JobRef, keyFrom, ownGroup, ownPool } from "./ref.js";
import { type TriggerStatus, triggerStatusSchema, viewJobs } from "./view.js";

const triggerKey = jobKeySchema.extend({ trigger: nameSchema });
const editKey = triggerKey.extend({
  force: z.boolean().default(false).describe("Edits the job even if a source owns it"),
});
const oneTrigger = {
  input: triggerKey,
  scope: ownGroup,
  args: (job: JobRef, trigger: string) => ({ ...keyFrom(job), trigger }),
};

const viewSchema = z.object({ definition: triggerSchema.optional(), ...triggerStatusSchema.shape });

async function listTriggers({ db }: Context, key: JobKey): Promise<(TriggerStatus & { definition?: Trigger })[]> {
  const [job] = await viewJobs(db, [await requireJob(db, key)]);
  return job!.status.triggers.map((status) => ({
    ...status,
    definition: job!.triggers.find(({ name }) => name === status.name),
  }));
}

async function editTriggers(
  context: Context,
  { group, name, force }: z.output<typeof editKey>,
  edit: (triggers: NamedTrigger[]) => Trigger[],
  exclusive = false,
): Promise<void> {
  await writeDefinitions(
    context,
    { onConflict: force ? "force" : "refuse", exclusive, pathOf: () => [] },
    async (tx) => {
      const job = requireDefinition(await requireJob(tx, { group, name }, true));
      return { jobs: [{ ...job, triggers: edit(job.triggers) }] };
    },
  );
}

export const triggers = {
  preview: previewTrigger,

  put: operation({
    summary: "Add a trigger to a job, or reschedule the one with this name. A changed schedule counts from now.",
    role: "operator",
    route: "PUT /jobs/:group/:name/triggers/:trigger",
    input: editKey.extend({ definition: triggerSchema }),
    output: viewSchema,
    scope: ({ group, definition }) => groupsNamedBy({ group, triggers: [definition] }),
    pools: ownPool,
    args: (job: JobRef, trigger: string, definition: TriggerInput, options?: { force?: boolean }) => ({
      ...keyFrom(job),
      trigger,
      definition,
      ...options,
    }),
    async handler(input, context) {
      const fresh = { ...input.definition, name: input.trigger };
      const put = (all: NamedTrigger[]): Trigger[] => [
        ...new Map([...all, fresh].map((each) => [each.name, each])).values(),
      ];
      await editTriggers(context, input, put, Boolean(fresh.dependsOn));
      return requireTrigger(input, await listTriggers(context, input), input.trigger);
    },
  }),

  get: lookup({
    summary: "Read one of a job's triggers.",
    role: "viewer",
    route: "GET /jobs/:group/:name/triggers/:trigger",
    ...oneTrigger,
    output: viewSchema,
    handler: async (input, context) => requireTrigger(input, await listTriggers(context, input), input.trigger),
  }),

  list: operation({
    summary: "List a job's triggers.",
    role: "viewer",
    route: "GET /jobs/:group/:name/triggers",
    input: jobKeySchema,
    output: z.array(viewSchema),
    scope: ownGroup,
    args: (job: JobRef) => keyFrom(job),
    handler: (key, context) => listTriggers(context, key),
  }),

  delete: operation({
    summary: "Remove a trigger from its job.",
    role: "operator",
    route: "DELETE /jobs/:group/:name/triggers/:trigger",
    input: editKey,
    output: z.null(),
    scope: ownGroup,
    args: (job: JobRef, trigger: string, options?: { force?: boolean }) => ({ ...keyFrom(job), trigger, ...options }),
    async handler(input, context) {
      await editTriggers(context, input, (all) =>
        all.toSpliced(all.indexOf(requireTrigger(input, all, input.trigger)), 1),
      );
      return null;
    },
  }),

  pause: operation({
    summary: "Stop one trigger from firing.",
    role: "operator",
    route: "POST /jobs/:group/:name/triggers/:trigger/pause",
    ...oneTrigger,
    output: z.null(),
    handler: ({ trigger, ...key }, context) => pauseTrigger(context, key, trigger, true).then(() => null),
  }),

  resume: operation({
    summary: "Lift one trigger's pause.",
    role: "operator",
    route: "POST /jobs/:group/:name/triggers/:trigger/resume",
    ...oneTrigger,
    output: z.null(),
    handler: ({ trigger, ...key }, context) => pauseTrigger(context, key, trigger, false).then(() => null),
  }),
};

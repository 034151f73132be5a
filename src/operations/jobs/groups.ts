import { z } from "zod";
import { nameSchema } from "../../model/fields.js";
import { listGroups } from "../../store/jobs/listing.js";
import { readPausedGroups } from "../../store/jobs/paused-groups.js";
import { visibleGroups } from "../calls/access.js";
import { operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { writeAndView } from "../definitions/write.js";
import { pauseGroup } from "./pausing.js";
import { ownGroup } from "./ref.js";

const oneGroup = {
  input: z.strictObject({ group: nameSchema }),
  scope: ownGroup,
  args: (group: string) => ({ group }),
};
const listInput = z.strictObject(pageFields);

export const groups = {
  list: operation({
    summary: "List the groups that have jobs or are paused.",
    role: "viewer",
    route: "GET /groups",
    input: listInput,
    output: pageSchema(z.object({ name: z.string(), jobs: z.int(), paused: z.boolean() })),
    scope: "handler",
    args: (page?: z.input<typeof listInput>) => ({ ...page }),
    async handler({ limit, cursor }, { db, actor }) {
      const after = readCursor(cursor, nameSchema);
      const rows = await listGroups(db, { groups: visibleGroups(actor), after, limit: limit + 1 });
      const paused = await readPausedGroups(db);
      const [page, next] = cutPage(rows, limit, (row) => row.name);
      return { items: page.map((row) => ({ ...row, paused: paused.has(row.name) })), cursor: next };
    },
  }),

  pause: operation({
    summary: "Hold a group's triggers and one-off work, including any that is added later.",
    role: "operator",
    route: "POST /groups/:group/pause",
    ...oneGroup,
    output: z.null(),
    handler: ({ group }, context) => pauseGroup(context, group, true).then(() => null),
  }),

  resume: operation({
    summary: "Lift a group's pause. Jobs and triggers that were paused one by one stay paused.",
    role: "operator",
    route: "POST /groups/:group/resume",
    ...oneGroup,
    output: z.null(),
    handler: ({ group }, context) => pauseGroup(context, group, false).then(() => null),
  }),

  delete: operation({
    summary: "Delete every job in a group.",
    role: "operator",
    route: "DELETE /groups/:group",
    ...oneGroup,
    output: z.object({ deleted: z.int() }),
    async handler({ group }, context) {
      const plan = await writeAndView(
        context,
        { onConflict: "force", exclusive: true, removeGroup: group },
        () => null,
      );
      return { deleted: plan.jobs.length };
    },
  }),
};

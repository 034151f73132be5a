import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { requestCancel } from "../../runs/submit.js";
import {
  type BackfillRow,
  cancelBackfill,
  findBackfill,
  listBackfills,
  progressOf,
} from "../../store/runs/backfills.js";
import { lockUnstartedRuns } from "../../store/runs/by-id.js";
import type { Session } from "../../store/session.js";
import { mayTouch, visibleGroups } from "../calls/access.js";
import { type Actor, lookup, operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { jobMeantBy } from "../jobs/by-label.js";
import { type JobRef, keyFrom } from "../jobs/ref.js";
import { startBackfill } from "./start.js";
import { BACKFILL_STATES, backfillSchema, viewBackfill } from "./view.js";

const BACKFILL_ID = /^[0-9a-z]{1,11}-[0-9a-f]{16}$/;

const oneBackfill = {
  input: z.strictObject({ id: z.string().max(200) }),
  output: backfillSchema,
  scope: "handler",
  args: (backfill: string | { id: string }) => ({ id: typeof backfill === "string" ? backfill : backfill?.id }),
} as const;

const listInput = z.strictObject({
  job: nameSchema.optional().describe("Its name, or `group/name`"),
  group: nameSchema.optional().describe("With `job`, the default group if left out"),
  state: z.enum(BACKFILL_STATES).optional().describe("Only those in this state"),
  ...pageFields,
});

async function requireBackfill(session: Session, actor: Actor, id: string, lock = false): Promise<BackfillRow> {
  const row = BACKFILL_ID.test(id) ? await findBackfill(session, id, lock) : undefined;
  if (row && mayTouch(actor, row.job_group)) return row;
  throw new CarillonError("not-found", `there is no backfill ${JSON.stringify(id)}`);
}

export const backfills = {
  start: startBackfill,

  get: lookup({
    summary: "Read a backfill, with its progress.",
    role: "viewer",
    route: "GET /backfills/:id",
    ...oneBackfill,
    handler: async ({ id }, { db, actor }) => viewBackfill(await requireBackfill(db, actor, id)),
  }),

  list: operation({
    summary: "List backfills, latest first.",
    role: "viewer",
    route: "GET /backfills",
    input: listInput,
    output: pageSchema(backfillSchema),
    scope: "handler",
    args({ job, ...rest }: Omit<z.input<typeof listInput>, "job"> & { job?: JobRef } = {}) {
      const key = job === undefined ? undefined : keyFrom(job);
      return { ...rest, group: key?.group ?? rest.group, job: key?.name };
    },
    async handler({ job, group, state, limit, cursor }, context) {
      const after = readCursor(cursor, z.tuple([z.int(), z.string().regex(BACKFILL_ID)]));
      const key = job === undefined ? undefined : await jobMeantBy(context, job, group);
      const groups = visibleGroups(context.actor, key?.group ?? group);
      const rows = await listBackfills(context.db, { groups, job: key?.name, state, after, limit: limit + 1 });
      const [page, next] = cutPage(rows, limit, (row) => [row.created_at, row.id]);
      return { items: page.map(viewBackfill), cursor: next };
    },
  }),

  cancel: operation({
    summary: "Stop a backfill. No more of its runs start, and one that is running finishes.",
    role: "operator",
    route: "POST /backfills/:id/cancel",
    ...oneBackfill,
    handler: ({ id }, { write, actor, now }) =>
      write(
        async (tx) => {
          const row = await requireBackfill(tx, actor, id, true);
          if (row.state !== "running") return viewBackfill(row);
          const ended = await cancelBackfill(tx, row, now());
          await requestCancel(tx, await lockUnstartedRuns(tx, Object.keys(progressOf(row).open)));
          return viewBackfill(ended);
        },
        ({ group, job }) => [{ group, target: job, detail: { backfill: id } }],
      ),
  }),
};

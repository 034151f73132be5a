/** The operations on the cluster as a whole. */
import { z } from "zod";
import { isoTime, timeSchema } from "../../model/run.js";
import { EVERY_GROUP, readPausedGroups } from "../../store/jobs/paused-groups.js";
import { noInput, operation } from "../calls/operation.js";
import { pauseGroup } from "../jobs/pausing.js";
import { listLosses } from "./losses.js";

export const cluster = {
  status: operation({
    summary: "Tell the store's time, and whether everything is paused.",
    role: "viewer",
    route: "GET /cluster",
    ...noInput,
    output: z.object({ now: timeSchema, paused: z.boolean() }),
    scope: "any",
    handler: async (_input, { db, now }) => ({
      now: isoTime(now()),
      paused: (await readPausedGroups(db)).has(EVERY_GROUP),
    }),
  }),

  losses: listLosses,

  pause: operation({
    summary: "Hold every trigger and all one-off work.",
    role: "operator",
    route: "POST /cluster/pause",
    ...noInput,
    output: z.null(),
    scope: "cluster",
    handler: (_input, context) => pauseGroup(context, undefined, true).then(() => null),
  }),

  resume: operation({
    summary: "Lift the pause of everything. Groups, jobs and triggers that were paused on their own stay paused.",
    role: "operator",
    route: "POST /cluster/resume",
    ...noInput,
    output: z.null(),
    scope: "cluster",
    handler: (_input, context) => pauseGroup(context, undefined, false).then(() => null),
  }),
};

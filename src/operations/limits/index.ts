import { z } from "zod";
import { CarillonError, invalidInput } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { type LimitOverride, overrideSchema } from "../../model/run-limit.js";
import { suggest } from "../../model/validate.js";
import { noticeEveryShard } from "../../store/changes.js";
import { deleteOverride, saveOverride } from "../../store/limits/overrides.js";
import { type Context, noInput, operation } from "../calls/operation.js";
import { limitListSchema, listLimits } from "./list.js";

const overrideInput = overrideSchema
  .extend({
    name: nameSchema,
    force: z.boolean().optional().describe("Even if no limit of this name and kind is known now"),
  })
  .refine(({ concurrency, rate }) => (concurrency ?? rate) !== undefined, "give concurrency or rate")
  .refine(({ rate, per }) => per === undefined || rate !== undefined, "per goes with rate");

/** A slip in the name or the kind would otherwise look like an override that holds. */
async function requireLimit({ db, now }: Context, name: string, override: LimitOverride): Promise<void> {
  const { items } = await listLimits(db, now(), "all");
  const own = items.filter((each) => each.name === name);
  const wayOut = "use force (--force) for work that is yet to come";
  if (own.length === 0) {
    const hint = suggest(
      name,
      items.flatMap((each) => each.name ?? []),
    );
    throw new CarillonError("not-found", `no task, job or present run names a limit "${name}"${hint || `; ${wayOut}`}`);
  }
  for (const kind of ["concurrency", "rate"] as const) {
    if (override[kind] === undefined || own.some((each) => each[kind] !== undefined)) continue;
    throw invalidInput([{ path: [kind], message: `"${name}" is not a limit on ${kind}; ${wayOut}` }]);
  }
}

// Limits are shared by all groups, and their keys are values of data, so none of these is open to a token for some groups.
export const limits = {
  list: operation({
    summary: "List the limits on concurrency and rate, each with its use and its backlog.",
    role: "viewer",
    route: "GET /limits",
    ...noInput,
    output: limitListSchema,
    scope: "cluster",
    handler: (_input, { db, now }) => listLimits(db, now(), "all"),
  }),

  override: operation({
    summary: "Give a named limit other amounts, until it is reset. Runs that have started go on.",
    role: "operator",
    route: "PUT /limits/:name/override",
    input: overrideInput,
    output: z.null(),
    scope: "cluster",
    args: (name: string, amounts: LimitOverride & { force?: boolean | undefined }) => ({ name, ...amounts }),
    async handler({ name, force, ...override }, context) {
      if (!force) await requireLimit(context, name, override);
      await context.write(
        (tx) => Promise.all([saveOverride(tx, name, override), noticeEveryShard(tx, { type: "overrides" })]),
        () => [{ target: name, detail: override }],
      );
      return null;
    },
  }),

  reset: operation({
    summary: "Lift a named limit's override, so that it holds as it is declared.",
    role: "operator",
    route: "DELETE /limits/:name/override",
    input: z.strictObject({ name: nameSchema }),
    output: z.null(),
    scope: "cluster",
    args: (name: string) => ({ name }),
    handler: ({ name }, { write }) =>
      write(async (tx) => {
        if (!(await deleteOverride(tx, name)))
          throw new CarillonError("not-found", `the limit "${name}" has no override`);
        await noticeEveryShard(tx, { type: "overrides" });
        return null;
      }),
  }),
};

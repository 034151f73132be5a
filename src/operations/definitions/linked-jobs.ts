/** Which jobs of a large write the checks of dependencies need to see. */
import { upstreamsOf } from "../../store/jobs/definitions.js";
import { readDependents } from "../../store/jobs/dependencies.js";
import { keyOf, keyText } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";
import { namesIn } from "../calls/bulk-input.js";
import { hasDependencies } from "./dependencies.js";
import type { JobPlan } from "./plan-job.js";
import type { DefinitionsRequest } from "./request.js";

/** A damaged definition may have had dependencies. */
export const mayHaveEdges = ({ old, before }: JobPlan): boolean =>
  before ? hasDependencies(before) : Boolean(old?.definition);

/**
 * Gives a function that finds the plans which rewrite a job that depends on another, or that another depends on, before
 * the write or after it. Their rows are locked by then, so nobody else can give them a dependent meanwhile.
 */
export function linkTester(
  session: Session,
  { jobs = [] }: DefinitionsRequest,
): (plans: JobPlan[]) => Promise<Set<JobPlan>> {
  let upstreams: Set<string> | undefined;
  return async (plans) => {
    const named = (upstreams ??= new Set(
      await namesIn(jobs, ({ group, triggers }) => triggers.flatMap((each) => upstreamsOf(group, each)).map(keyText)),
    ));
    const rewritten = plans.filter((plan) => plan.triggers);
    const dependents = await readDependents(
      session,
      rewritten.flatMap(({ old }) => old?.id ?? []),
    );
    const isUpstream = ({ row }: JobPlan): boolean => dependents.has(row.id) || named.has(keyText(keyOf(row)));
    return new Set(rewritten.filter((plan) => isUpstream(plan) || mayHaveEdges(plan) || hasDependencies(plan.after)));
  };
}

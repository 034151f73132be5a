/** Why a `dependsOn` trigger has not fired. */
import { fireRunId } from "../../model/ids.js";
import { isoTime } from "../../model/run.js";
import { upstreamsOf } from "../../store/jobs/definitions.js";
import { findJobs, keyText } from "../../store/jobs/rows.js";
import { type PlacedTrigger, readHistory } from "../../store/jobs/versions.js";
import { readKeptVerdicts, withKept } from "../../store/runs/kept-verdicts.js";
import { findRunsOfJob, type InstantSearch } from "../../store/runs/of-job.js";
import { findRun } from "../../store/runs/record.js";
import { conditionHolds, readVerdicts } from "../../store/runs/verdicts.js";
import { mayTouch } from "../calls/access.js";
import type { Finding } from "./answers.js";
import type { Inquiry } from "./inquiry.js";
import { missingProcesses } from "./obstacles.js";
import { about } from "./records.js";

/**
 * A dependent's run is created moments after its upstream runs end. If there is none after this long, none will come.
 */
const LONGEST_SIGNAL_DELAY = 60_000;

/** It is about the first instant, in the search's order, for which an upstream job has a run. */
export async function explainDependent(
  inquiry: Inquiry,
  { name, number, spec }: PlacedTrigger,
  search: Omit<InstantSearch, "limit">,
): Promise<Finding[]> {
  const { db, job, actor, now } = inquiry;
  const keys = upstreamsOf(job.job_group, spec);
  const rows = await findJobs(db, keys);
  const on = spec.on ?? "success";
  const instants: number[] = [];
  let horizon = inquiry.horizon ?? 0;
  for (const row of [...rows.values()].filter((each) => mayTouch(actor, each.job_group))) {
    const [run] = await findRunsOfJob(db, row.id, { ...search, limit: 1 });
    if (run) instants.push(run.scheduled_at);
    horizon = Math.max(horizon, (await readHistory(db, row, now, now)).horizon ?? 0);
  }
  const idle: Finding[] = [{ code: "depends-on", trigger: name, on, upstreams: keys }];
  const instant = search.order === "DESC" ? Math.max(...instants) : Math.min(...instants);
  const fired = instants.length > 0 && (await findRun(db, fireRunId(job.id, instant, number, 0)));
  if (fired) return idle;
  if (search.from !== undefined && search.from < horizon)
    return [{ code: "unknown", trigger: name, horizon: isoTime(horizon) }];
  if (instants.length === 0) return idle;

  const ids = keys.map((key) => rows.get(keyText(key))?.id ?? -1);
  const verdictOn = await readVerdicts(
    db,
    ids.map((id) => [id, instant]),
  );
  const kept = (await readKeptVerdicts(db, [[job.id, instant]]))([job.id, instant]);
  const verdicts = ids.map((id) => withKept(verdictOn(id, instant), kept?.[id]));
  const upstreams = keys.map((key, i) => ({
    ...key,
    state: mayTouch(actor, key.group) ? verdicts[i]!.state : ("hidden" as const),
  }));
  if (conditionHolds(spec, verdicts)) {
    const missing = await missingProcesses(inquiry);
    const fresh = verdicts.some(
      ({ finishedAt }) => now - finishedAt < LONGEST_SIGNAL_DELAY && finishedAt > inquiry.job.updated_at,
    );
    return fresh ? about(name, instant, missing.length > 0 ? missing : [{ code: "starting" }]) : idle;
  }
  const open = verdicts.some(({ state }) => state === "absent" || state === "unfinished");
  const ruledOut = on === "success" && verdicts.some(({ state }) => state === "failed" || state === "dropped");
  return about(name, instant, [{ code: open && !ruledOut ? "awaiting-upstream" : "condition-unmet", on, upstreams }]);
}

/** A dependent has no instants of its own to miss. When it did not run, or ran late, the reason may lie with a job before it. */
import { upstreamsOf } from "../../store/jobs/definitions.js";
import { findJobs, keyOf } from "../../store/jobs/rows.js";
import { mayTouch } from "../calls/access.js";
import type { Finding } from "./answers.js";
import { type Inquiry, openInquiry, type Window } from "./inquiry.js";
import { explainMoment } from "./moment.js";

const JOBS_ASKED = 20;

const isAboutUpstreams = (finding: Finding): boolean =>
  ["depends-on", "awaiting-upstream", "condition-unmet"].includes(finding.code) ||
  (finding.code === "ran" && finding.origin === "dependency");

/** Of an upstream job's own explanation, the part that bears on its dependents. */
function missesAmong(findings: Finding[], { job }: Inquiry): Finding[] {
  return findings.flatMap((finding): Finding[] => {
    if (finding.code === "outage") return [finding];
    if (finding.code !== "misfired" && finding.code !== "caught-up") return [];
    return [{ state: "misfired", ...finding, code: "upstream-missed", upstream: keyOf(job) }];
  });
}

/**
 * What the jobs before this one missed, however far up, and the outages behind that. `findings` are this job's own, and
 * `asked` is the time that they are about, unless that is the present.
 */
export async function findUpstreamMisses(
  inquiry: Inquiry,
  findings: Finding[],
  asked: Window | undefined,
  seen = new Set<number>(),
): Promise<Finding[]> {
  const { db, actor, job, versions } = inquiry;
  const found: Finding[] = [];
  for (const { trigger, instant } of findings.filter(isAboutUpstreams)) {
    const window = instant === undefined ? asked : { from: Date.parse(instant), to: Date.parse(instant) };
    const spec = versions.flatMap((each) => each.triggers).findLast(({ name }) => name === trigger)?.spec;
    if (!window || !spec) continue;
    for (const row of (await findJobs(db, upstreamsOf(job.job_group, spec))).values()) {
      if (!mayTouch(actor, row.job_group) || seen.has(row.id) || seen.size === JOBS_ASKED) continue;
      seen.add(row.id);
      const upstream = await openInquiry(inquiry, row, window);
      const theirs = await explainMoment(upstream, window);
      const misses = [...missesAmong(theirs, upstream), ...(await findUpstreamMisses(upstream, theirs, window, seen))];
      found.push(...misses.map((finding) => ({ ...finding, trigger })));
    }
  }
  return found;
}

import type { z } from "zod";
import { instantSchema, jobKeySchema } from "../../model/fields.js";
import { isoTime } from "../../model/run.js";
import { atField } from "../../model/validate.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import { findJob, requireJob } from "../../store/jobs/rows.js";
import { readHistory } from "../../store/jobs/versions.js";
import { MINUTE, SECOND } from "../../time/civil.js";
import { parseEnd, parseMoment } from "../../time/instant.js";
import type { Zone } from "../../time/zone.js";
import { operation } from "../calls/operation.js";
import { type JobRef, keyFrom, ownGroup } from "../jobs/ref.js";
import { timeZoneField, zoneForJob } from "../jobs/time-zone.js";
import { type Answer, explanationSchema, type Finding } from "./answers.js";
import { openInquiry, type Window } from "./inquiry.js";
import { explainMoment } from "./moment.js";
import { explainPresent } from "./present.js";
import { sentenceFor, timeIn } from "./sentences.js";
import { findUpstreamMisses } from "./upstream-misses.js";

const explainInput = jobKeySchema.extend({
  at: instantSchema.optional().describe("The present if left out. A whole second, minute or date stands for all of it"),
  timeZone: timeZoneField,
});

function windowOf(text: string, zone: Zone): Window {
  const from = parseMoment(text, zone).instant;
  const unit = [MINUTE, SECOND].find((size) => from % size === 0) ?? 1;
  return { from, to: Math.max(parseEnd(text, zone), from + unit - 1) };
}

/** Several triggers and runs may be held up by the same thing. */
function withoutRepeats(findings: Finding[]): Finding[] {
  const seen = new Set<string>();
  return findings.filter((finding) => {
    const general = ["outage", "no-executor", "paused"].includes(finding.code);
    const own = finding.code === "paused" && finding.scope === "trigger" ? finding.trigger : undefined;
    const { trigger: _trigger, instant: _instant, ...facts } = finding;
    return seen.size < seen.add(JSON.stringify(general ? [facts, own] : finding)).size;
  });
}

export const explainJob = operation({
  summary: "Say why a job ran at some time or did not, or why it is or is not running now.",
  role: "viewer",
  route: "GET /jobs/:group/:name/explain",
  input: explainInput,
  output: explanationSchema,
  scope: ownGroup,
  args: (job: JobRef, options?: Omit<z.input<typeof explainInput>, "group" | "name">) => ({
    ...keyFrom(job),
    ...options,
  }),
  async handler({ at, timeZone, ...key }, context) {
    const { db, actor } = context;
    // A deleted job can be asked about too.
    const job = (await findJob(db, key)) ?? (await requireJob(db, key));
    const now = context.now();
    const latest = definitionOf(job) ?? (await readHistory(db, job, job.updated_at, now)).versions.at(-1)?.definition;
    const { name: zoneName, zone } = zoneForJob(latest, timeZone);
    const window = at === undefined ? undefined : atField(["at"], () => windowOf(at, zone));
    const inquiry = await openInquiry({ db, actor, now }, job, window);
    const findings = await (window ? explainMoment(inquiry, window) : explainPresent(inquiry));
    findings.push(...(await findUpstreamMisses(inquiry, findings, window)));
    const answers = withoutRepeats(findings).map((finding) => {
      const facts = Object.fromEntries(Object.entries(finding).filter(([, value]) => value !== undefined));
      return { ...facts, text: sentenceFor(finding, timeIn(zone)) } as Answer;
    });
    return { group: key.group, job: key.name, at: isoTime(window?.from ?? now), timeZone: zoneName, answers };
  },
});

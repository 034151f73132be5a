/** A trigger's schedule in words, and its next instants. */
import { z } from "zod";
import { jobLabel } from "../../model/job-label.js";
import { timeSchema } from "../../model/run.js";
import type { Trigger } from "../../model/trigger.js";
import type { Calendars } from "../../store/jobs/calendars.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { TriggerRow } from "../../store/tables.js";
import { compileSchedule } from "../../time/compile.js";
import type { Language } from "../../time/describe-cron.js";

export const languageSchema = z.enum(["en", "zh"]).default("en").describe("The language of the words");

export const descriptionSchema = z.object({ words: z.string(), next: z.array(timeSchema) });

const AFTER = {
  en: { success: "After the success of", failure: "After a failure among", any: "After the end of" },
  zh: { success: "以下作业全部成功后：", failure: "以下作业出现失败后：", any: "以下作业全部结束后：" },
};

export async function describeTrigger(trigger: Trigger, language: Language, calendars: Calendars): Promise<string> {
  // Loaded on first use, because cronstrue is large and the HTTP client imports the operations too.
  const { describeSchedule } = await import("../../time/describe.js");
  if (!trigger.dependsOn) {
    const words = describeSchedule(trigger, language, calendars);
    // A time of day with no zone would be taken for the reader's own.
    const bare = !trigger.timeZone && (trigger.cron ?? trigger.daily) && /\d:\d\d/.test(words);
    return bare ? describeSchedule({ ...trigger, timeZone: "UTC" }, language, calendars) : words;
  }
  const names = trigger.dependsOn.map((each) => (typeof each === "string" ? each : jobLabel(each)));
  const lead = AFTER[language][trigger.on ?? "success"];
  return language === "zh" ? lead + names.join("、") : `${lead} ${names.join(", ")}`;
}

/** Where a trigger is in its schedule. */
export type TriggerPosition = Pick<TriggerRow, "anchor" | "restart" | "next_at">;

export function nextInstants(trigger: Trigger, row: TriggerPosition, calendars: Calendars, count: number): number[] {
  if (row.next_at === null || count === 0) return [];
  const instants = [row.next_at];
  // When a `delay` fires after that depends on how long its run takes.
  const schedule = trigger.delay ? undefined : compileSchedule(trigger, contextOf(row, calendars));
  while (instants.length < count) {
    const next = schedule?.next(instants.at(-1)!) ?? null;
    if (next === null) break;
    instants.push(next);
  }
  return instants;
}

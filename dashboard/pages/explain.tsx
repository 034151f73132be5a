import type { ReactNode } from "react";
import type { JobKey } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { refine, runHref, useRoute } from "../app/route.js";
import { shownZone } from "../app/time.js";
import { t, toneOf } from "../app/words.js";
import { DayOrTime } from "../ui/day-or-time.js";
import { Loaded, Section } from "../ui/page.js";
import { inChinese } from "./explain-chinese.js";

/** Why a job is as it is now, or what became of it at a time. `except` is a run that need not be linked to. */
export function Answers({ job, at, except }: { job: JobKey; at: string | undefined; except?: string }): ReactNode {
  return (
    <Loaded query={useRead("jobs.explain", { ...job, at, timeZone: shownZone() })}>
      {({ answers }) => (
        <div className="explain">
          {answers.map((answer, i) => (
            <p key={i} className={answer.code === "ran" && toneOf(answer.state) === "bad" ? "bad toned" : undefined}>
              {t(answer.text, inChinese(answer))}{" "}
              {"runId" in answer && answer.runId !== except && (
                <a href={runHref({ id: answer.runId })}>{t("Open the run", "查看运行")} →</a>
              )}
            </p>
          ))}
        </div>
      )}
    </Loaded>
  );
}

export function Explain({ job }: { job: JobKey }): ReactNode {
  const { at } = useRoute().params;
  const ask = (
    <>
      <DayOrTime label={t("Ask about a time", "查询某个时间")} value={at} onChange={(time) => refine({ at: time })} />
      {at && <button onClick={() => refine({ at: undefined })}>{t("Now", "现在")}</button>}
    </>
  );
  return (
    <Section title={t("Why", "原因")} aside={ask}>
      <Answers job={job} at={at} />
    </Section>
  );
}

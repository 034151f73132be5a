import type { ReactNode } from "react";
import type { Output, RunMark } from "../app/model.js";
import { runHref } from "../app/route.js";
import { duration, elapsed, stamp } from "../app/time.js";
import { t, toneOf } from "../app/words.js";
import { Section } from "../ui/page.js";
import { markTitle, Time } from "../ui/values.js";

export const TIMELINE = { runs: 48, fires: 10 };

const ranFor = (run: RunMark): number => (run.startedAt ? elapsed(run.startedAt, run.finishedAt) : 0);

/** A column for each run, as tall as it took, then the fires to come. */
export function Timeline({ runs, triggers }: Output<"jobs.glance">[number]): ReactNode {
  const coming = triggers
    .flatMap((trigger) => trigger.next)
    .sort()
    .slice(0, TIMELINE.fires);
  if (runs.length + coming.length === 0) return null;
  const longest = Math.max(0, ...runs.map(ranFor));
  const column = (run: RunMark): ReactNode => {
    const title = `${markTitle(run)}${run.startedAt ? ` · ${duration(ranFor(run))}` : ""}`;
    return (
      <a key={run.id} className={toneOf(run.state)} href={runHref(run)} title={title} aria-label={title} tabIndex={-1}>
        <i style={{ height: `${(ranFor(run) / Math.max(longest, 1)) * 100}%` }} />
      </a>
    );
  };
  return (
    <Section
      title={t("Timeline", "时间线")}
      aside={longest > 0 && <span className="faint">{t("Longest run ", "最长运行 ") + duration(longest)}</span>}
    >
      <div className="timeline">
        <div className="past">{runs.toReversed().map(column)}</div>
        <div className="coming">
          {coming.map((time, i) => (
            <i key={i} title={stamp(time)} />
          ))}
        </div>
        <div className="axis">
          <span>{runs.length === TIMELINE.runs && <Time at={runs.at(-1)!.scheduledAt} />}</span>
          <b>{t("now", "现在")}</b>
        </div>
        <div className="axis">
          {coming.length > 0 && (
            <span>
              {t("next ", "下次 ")}
              <Time at={coming[0]} />
            </span>
          )}
        </div>
      </div>
    </Section>
  );
}

import type { ReactNode } from "react";
import type { Output, Trigger } from "../app/model.js";
import { relative, stamp, weekday } from "../app/time.js";
import { t } from "../app/words.js";

export type Planned = NonNullable<Output<"jobs.preview">["triggers"][number]>;

function warningOf({ paused, dueAtOnce, next }: Planned, trigger: Trigger, wasPaused: boolean): string | undefined {
  if (paused) return t("It is paused, and does not fire until it is resumed.", "它处于暂停状态，恢复之前不会触发。");
  const lines = [
    wasPaused &&
      t(
        "With another name and another schedule it is a new trigger, which is not paused.",
        "名称和计划都改变后，它是一个新的触发器，不再暂停。",
      ),
    dueAtOnce &&
      (trigger.at
        ? t("This time has passed, so the job runs as soon as you save.", "该时间已过，保存后作业会立即运行。")
        : t("Its first fire is due as soon as you save.", "保存后会立即首次触发。")),
    !trigger.dependsOn && next.length === 0 && t("It has no fire ahead.", "今后不会再触发。"),
  ];
  return lines.filter(Boolean).join(" ") || undefined;
}

/** What a trigger will do once the job is saved. */
export function Preview(props: { planned: Planned; trigger: Trigger; wasPaused: boolean }): ReactNode {
  const { planned, trigger, wasPaused } = props;
  // The scheduler gives the wall-clock times, because this browser's zone rules may be older than its own.
  const local = planned.local.map((time) => `${time}Z`);
  const warning = warningOf(planned, trigger, wasPaused);
  return (
    <>
      <p className="words">{planned.words}</p>
      {warning && <p className="notice warn">{warning}</p>}
      <ol>
        {planned.next.map((time, i) => (
          <li key={time}>
            <span className="faint">{weekday(local[i]!, "UTC")}</span>
            {stamp(local[i]!, "UTC")}
            <span className="faint">{i === 0 && planned.dueAtOnce ? t("on saving", "保存时") : relative(time)}</span>
          </li>
        ))}
      </ol>
      {planned.next.length > 0 && <small className="faint">{trigger.timeZone ?? "UTC"}</small>}
    </>
  );
}

import { type ReactNode, useState } from "react";
import type { Trigger } from "../app/model.js";
import { t } from "../app/words.js";
import { Select, Text } from "../ui/fields.js";
import type { Bound } from "./editor-binding.js";

/** The commonest patterns. Each is the fields after the minute and hour, or a whole expression if it has no time of day. */
const patterns = (): Record<string, string> => ({
  "": t("Custom", "自定义"),
  "* * * * *": t("Every minute", "每分钟"),
  "*/15 * * * *": t("Every 15 minutes", "每 15 分钟"),
  "0 * * * *": t("Every hour", "每小时"),
  "* * *": t("Every day", "每天"),
  "* * MON-FRI": t("Monday to Friday", "周一至周五"),
  "* * MON": t("Every Monday", "每周一"),
  "1 * *": t("The first of each month", "每月 1 日"),
});

type Clock = [second: string, minute: string, hour: string];

const fieldsOf = (expression: string): string[] => expression.trim().split(/\s+/);

/** The fields that say at which times of day it fires. Undefined if that is all day long, or it is unfinished. */
function clockOf(expression: string): Clock | undefined {
  if (/^\s*@(?!hourly)/.test(expression)) return ["0", "0", "0"];
  const fields = fieldsOf(expression);
  const clock = (fields.length === 5 ? ["0", ...fields] : fields).slice(0, 3) as Clock;
  return fields.length >= 5 && clock[2] !== "*" ? clock : undefined;
}

export function Cron({ bind }: { bind: Bound<Trigger> }): ReactNode {
  const cron = bind("cron");
  const expression = cron.value ?? "";
  const clock = clockOf(expression);
  // It comes back after a pattern that has no time of day.
  const [lastClock, setLastClock] = useState<Clock>(["0", "0", "9"]);
  const fields = fieldsOf(expression);
  const minuteAt = fields.length === 5 ? 0 : 1;
  const [minute = "", hour = "", ...days] = fields.slice(minuteAt);
  const hasOneTime = fields.length >= 5 && /^\d\d? \d\d?$/.test(`${minute} ${hour}`);

  const options = patterns();
  const candidates = [expression, clock && days.join(" ").replace("?", "*")];
  const pattern = candidates.find((each) => each && Object.hasOwn(options, each)) ?? "";
  const pick = (next: string): void => {
    const [second, ...rest] = clock ?? lastClock;
    if (clock) setLastClock(clock);
    const time = Number(second) === 0 ? rest : [second, ...rest];
    if (next) cron.onChange(fieldsOf(next).length === 3 ? [...time, next].join(" ") : next);
  };
  const setTime = (time: string | undefined): void => {
    if (time)
      cron.onChange(fields.toSpliced(minuteAt, 2, `${Number(time.slice(3))}`, `${Number(time.slice(0, 2))}`).join(" "));
  };
  return (
    <>
      <Select label={t("Pattern", "常用模式")} options={options} value={pattern} onChange={pick} />
      <Text
        label={t("Time of day", "时刻")}
        type="time"
        disabled={!hasOneTime}
        value={hasOneTime ? `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` : undefined}
        onChange={setTime}
      />
      <Text
        label={t("Cron expression", "Cron 表达式")}
        className="code"
        required
        hint={t("Five fields, or Quartz's six or seven.", "5 段，或 Quartz 的 6–7 段。")}
        {...cron}
      />
    </>
  );
}

/** The fields that differ between kinds of trigger. */
import { type ReactNode, useState } from "react";
import { type JobKey, MODEL, type Trigger, type TriggerKind } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { jobHref } from "../app/route.js";
import { HOUR, now } from "../app/time.js";
import { jobLabel, t } from "../app/words.js";
import { Check, Checks, Count, List, Select, Text } from "../ui/fields.js";
import { useSettled } from "../ui/filters.js";
import type { Bound } from "./editor-binding.js";
import { Cron } from "./editor-cron.js";
import { keyOf } from "./job-controls.js";

export const kindNames = (): Record<TriggerKind, string> => ({
  cron: t("Cron", "Cron"),
  every: t("Fixed interval", "固定间隔"),
  daily: t("Interval within a day", "每日时段内间隔"),
  calendarInterval: t("Calendar interval", "日历间隔"),
  at: t("Once", "一次"),
  delay: t("Delay after each run", "每次运行后延迟"),
  dependsOn: t("After other jobs", "依赖其他作业"),
});

/** Drops only the keys that the new kind has no use for. `trigger` may have those of several kinds. */
export function withKind(trigger: Trigger, kind: TriggerKind): Trigger {
  const start: Required<Pick<Trigger, TriggerKind>> = {
    cron: "0 9 * * *",
    every: "5m",
    daily: { from: "09:00", to: "17:00", every: "1h" },
    calendarInterval: { every: 1, unit: "month" },
    at: `${new Date(now() + HOUR).toISOString().slice(0, 16)}Z`,
    delay: "1m",
    dependsOn: [],
  };
  const stays = (key: string): boolean =>
    kind === "dependsOn"
      ? ["name", "priority", "data", "on"].includes(key)
      : !(key in start || (key === "repeat" && kind !== "every") || key === "on");
  return {
    ...Object.fromEntries(Object.entries(trigger).filter(([key]) => stays(key))),
    [kind]: trigger[kind] ?? start[kind],
  };
}

function Upstreams({ bind, group }: { bind: Bound<Trigger>; group: string }): ReactNode {
  const { value = [], onChange, error } = bind("dependsOn");
  const on = bind("on");
  const [text, setText] = useState<string>();
  const search = useSettled(text?.trim() || undefined);
  const found = useRead("jobs.list", search ? { search, limit: 12 } : { group, limit: 12 }, "never").data?.items ?? [];
  const chosen = value.map((each) => (typeof each === "string" ? { group, name: each } : each));
  const placeOf = (job: JobKey): number =>
    chosen.findIndex((each) => each.group === job.group && each.name === job.name);
  const toggle = (job: JobKey, add: boolean): void =>
    onChange(add ? [...value, job.group === group ? job.name : keyOf(job)] : value.toSpliced(placeOf(job), 1));
  const offered = new Map([...found, ...chosen].map((job) => [jobHref(job), job]));
  const outcomes = {
    success: t("All succeed", "全部成功"),
    failure: t("Any fails", "任一失败"),
    any: t("All end", "全部结束"),
  };
  return (
    <>
      <Select label={t("Fire when", "触发条件")} options={outcomes} {...on} value={on.value ?? "success"} />
      <Text label={t("Find a job", "查找作业")} type="search" value={text} onChange={setText} />
      <Checks label={t("Waits for", "等待")} error={error}>
        {[...offered].map(([key, job]) => (
          <Check key={key} label={jobLabel(job)} value={placeOf(job) >= 0} onChange={(add) => toggle(job, add)} />
        ))}
      </Checks>
    </>
  );
}

export function KindFields({
  kind,
  bind,
  group,
}: {
  kind: TriggerKind;
  bind: Bound<Trigger>;
  group: string;
}): ReactNode {
  const every = { label: t("Every", "每隔"), placeholder: "30s, 5m, 1h30m", required: true };
  switch (kind) {
    case "cron":
      return <Cron bind={bind} />;
    case "every":
      return (
        <>
          <Text {...every} {...bind("every")} />
          <Count
            label={t("Repeats after the first", "首次之后重复次数")}
            placeholder={t("For ever", "不限")}
            min={0}
            {...bind("repeat")}
          />
        </>
      );
    case "daily": {
      const inner = bind.within("daily");
      return (
        <>
          <Text label={t("From", "从")} required {...inner("from")} />
          <Text label={t("To", "到")} required {...inner("to")} />
          <Text {...every} {...inner("every")} />
          <List label={t("On days", "星期")} placeholder="MON, WED" {...inner("days")} />
        </>
      );
    }
    case "calendarInterval": {
      const inner = bind.within("calendarInterval");
      return (
        <>
          <Count label={every.label} required min={1} {...inner("every")} />
          <Select label={t("Unit", "单位")} options={MODEL.INTERVAL_UNITS} {...inner("unit")} />
        </>
      );
    }
    case "at":
      return <Text label={t("At", "时间")} required {...bind("at")} />;
    case "delay":
      return <Text {...every} label={t("Delay", "延迟")} {...bind("delay")} />;
    case "dependsOn":
      return <Upstreams bind={bind} group={group} />;
  }
}

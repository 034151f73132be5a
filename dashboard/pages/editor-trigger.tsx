import { type ReactNode, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import { type JobKey, MODEL, type Trigger, type TriggerKind } from "../app/model.js";
import { preferences } from "../app/preferences.js";
import { useRead } from "../app/queries.js";
import { relative, stamp, weekday } from "../app/time.js";
import { errorText, t } from "../app/words.js";
import { Check, Checks, Count, JsonField, Select, Text } from "../ui/fields.js";
import { useSettled } from "../ui/filters.js";
import { type Bound, binder } from "./editor-binding.js";
import { KindFields, kindNames, withKind } from "./editor-kinds.js";

const ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];

export const newTrigger = (): Trigger => withKind({}, "cron");

/** Calendars written inside the trigger have no box, and are kept. */
function Exclusions({
  value = [],
  onChange,
  error,
}: {
  error: string | undefined;
  value: Trigger["exclude"];
  onChange: (value: Trigger["exclude"]) => void;
}): ReactNode {
  const stored = useRead("calendars.list", { limit: 1000 }, "never").data?.items.map((each) => each.name) ?? [];
  const names = [...new Set([...stored, ...value.filter((each) => typeof each === "string")])];
  const toggle = (name: string, on: boolean): void => {
    const next = on ? [...value, name] : value.filter((each) => each !== name);
    onChange(next.length > 0 ? next : undefined);
  };
  return (
    names.length > 0 && (
      <Checks label={t("Exclude the calendars", "排除日历")} error={error}>
        {names.map((name) => (
          <Check key={name} label={name} value={value.includes(name)} onChange={(on) => toggle(name, on)} />
        ))}
      </Checks>
    )
  );
}

function More({ bind, timed }: { bind: Bound<Trigger>; timed: boolean }): ReactNode {
  const misfire = bind("misfire");
  const policies = {
    ...Object.fromEntries(MODEL.MISFIRE_POLICIES.map((policy) => [policy, policy])),
    once: t("Run once", "补跑一次"),
    skip: t("Skip them", "全部跳过"),
    all: t("Run them all", "全部补跑"),
  } as Record<NonNullable<Trigger["misfire"]>, string>;
  return (
    <div className="form">
      <Text label={t("Trigger name", "触发器名称")} {...bind("name")} />
      <Count label={t("Priority", "优先级")} placeholder="5" {...bind("priority")} />
      {timed && (
        <>
          <Text label={t("Start at", "开始时间")} placeholder="2027-10-01T09:00" {...bind("startAt")} />
          <Text label={t("End at", "结束时间")} {...bind("endAt")} />
          <Select
            label={t("If fires are missed", "错过触发时")}
            options={policies}
            {...misfire}
            value={misfire.value ?? "once"}
          />
          <Text label={t("Missed when later than", "迟到多久算错过")} placeholder="60s" {...bind("misfireThreshold")} />
          <Text label={t("Jitter", "抖动")} {...bind("jitter")} />
        </>
      )}
      <JsonField label={t("Trigger data (JSON)", "触发器数据（JSON）")} rows={1} {...bind("data")} />
    </div>
  );
}

interface Props {
  trigger: Trigger;
  group: string;
  /** The stored job that is being edited. */
  job: JobKey | undefined;
  /** What was found wrong with it when the job was last saved. */
  refused: Issue[];
  onChange: (trigger: Trigger) => void;
  onRemove: () => void;
}

export function TriggerEditor({ trigger, group, job, refused, onChange, onRemove }: Props): ReactNode {
  const preview = useRead(
    "triggers.preview",
    { definition: useSettled(trigger), job, language: preferences.value.language },
    "slow",
  );
  const issues = preview.error?.issues.map(({ path, message }) => ({
    path: path.slice(path[0] === "triggers" ? 2 : 1),
    message,
  }));
  const bind = binder(trigger, onChange, issues ?? refused);
  // Kept apart from the trigger, whose key for its kind is absent while that field is empty.
  const [kind, setKind] = useState(() => MODEL.TRIGGER_KINDS.find((each) => trigger[each] !== undefined) ?? "cron");
  const changeKind = (next: TriggerKind): void => {
    setKind(next);
    onChange(withKind(trigger, next));
  };
  const timed = kind !== "dependsOn";
  // The scheduler gives the wall-clock times, because this browser's zone rules may be older than its own.
  const local = preview.data?.local.map((time) => `${time}Z`) ?? [];

  return (
    <div className="trigger">
      <div>
        <div className="form" key={kind}>
          <Select label={t("Kind", "类型")} options={kindNames()} value={kind} onChange={changeKind} />
          {timed && <Text label={t("Time zone", "时区")} placeholder="UTC" suggestions={ZONES} {...bind("timeZone")} />}
          <KindFields kind={kind} bind={bind} group={group} />
        </div>
        {timed && <Exclusions {...bind("exclude")} />}
        <details>
          <summary>{t("More", "更多")}</summary>
          <More bind={bind} timed={timed} />
        </details>
      </div>
      <div className="preview" aria-live="polite">
        {preview.error ? (
          <p className="bad toned">{errorText(issues?.[0]?.message ?? preview.error.message)}</p>
        ) : (
          <>
            <p className="words">{preview.data?.words}</p>
            <ol>
              {preview.data?.next.map((time, i) => (
                <li key={time}>
                  <span className="faint">{weekday(local[i]!, "UTC")}</span>
                  {stamp(local[i]!, "UTC")}
                  <span className="faint">{relative(time)}</span>
                </li>
              ))}
            </ol>
            {timed && preview.data && (
              <small className="faint">
                {preview.data.next.length > 0
                  ? (trigger.timeZone ?? "UTC")
                  : t("It has no fire ahead.", "今后不会再触发。")}
              </small>
            )}
          </>
        )}
        <button type="button" className="quiet" onClick={onRemove}>
          {t("Remove this trigger", "移除该触发器")}
        </button>
      </div>
    </div>
  );
}

import { type ReactNode, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import { MODEL, type Trigger, type TriggerKind } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { errorText, t } from "../app/words.js";
import { Check, Checks, Count, JsonField, Select, Text } from "../ui/fields.js";
import { type Bound, binder } from "./editor-binding.js";
import { kindOf } from "./editor-job.js";
import { KindFields, kindNames, withKind } from "./editor-kinds.js";
import { type Planned, Preview } from "./editor-preview.js";

const ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];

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
  const stored = useRead("calendars.list", { limit: 1000 }, "never").data?.items ?? [];
  const working = stored.filter(({ definition }) => definition.workingDays).map(({ name }) => name);
  const named = new Set([...stored.map(({ name }) => name), ...value.filter((each) => typeof each === "string")]);
  const others = [...named].filter((name) => !working.includes(name));
  const toggle = (name: string, on: boolean): void => {
    const next = on ? [...value, name] : value.filter((each) => each !== name);
    onChange(next.length > 0 ? next : undefined);
  };
  const boxOf = (name: string): ReactNode => (
    <Check key={name} label={name} value={value.includes(name)} onChange={(on) => toggle(name, on)} />
  );
  return (
    <>
      <Checks label={t("On the working days of", "仅在以下日历的工作日")}>
        {working.map(boxOf)}
        {working.length === 0 && (
          <a className="faint" href="#/calendars">
            {t("Make a calendar with your holidays and make-up days", "新建一个包含节假日和调休的日历")} →
          </a>
        )}
      </Checks>
      {others.length > 0 && (
        <Checks label={t("Exclude the calendars", "排除日历")} error={error}>
          {others.map(boxOf)}
        </Checks>
      )}
    </>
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
  /** Undefined while it is not known, or the trigger is at fault. */
  planned: Planned | undefined;
  issues: Issue[];
  /** The names of the stored job's triggers that were paused one by one. */
  paused: string[];
  onChange: (trigger: Trigger) => void;
  onRemove: () => void;
}

export function TriggerEditor({ trigger, group, planned, issues, paused, onChange, onRemove }: Props): ReactNode {
  const bind = binder(trigger, onChange, issues);
  const [wasPaused] = useState(paused.includes(trigger.name ?? ""));
  // Kept apart from the trigger, whose key for its kind is absent while that field is empty.
  const [kind, setKind] = useState(kindOf(trigger));
  // What the trigger had under its earlier kinds, which comes back with a kind that has a use for it.
  const [earlier, setEarlier] = useState<Trigger>({});
  const changeKind = (next: TriggerKind): void => {
    const all = { ...earlier, ...trigger };
    setEarlier(all);
    setKind(next);
    onChange(withKind(all, next));
  };
  const timed = kind !== "dependsOn";

  return (
    <div className="trigger">
      <div>
        <div className="form" key={kind}>
          <Select label={t("Kind", "类型")} options={kindNames()} value={kind} onChange={changeKind} />
          {timed && <Text label={t("Time zone", "时区")} placeholder="UTC" suggestions={ZONES} {...bind("timeZone")} />}
          <KindFields kind={kind} bind={bind} group={group} />
        </div>
        {timed && <Exclusions {...bind("exclude")} />}
        {!timed && (earlier.timeZone ?? earlier.exclude) && (
          <small className="faint">
            {t(
              "It follows those jobs, so it has no zone or calendars of its own. They come back with any other kind.",
              "它跟随那些作业触发，因此没有自己的时区和日历；换回其他类型时会恢复。",
            )}
          </small>
        )}
        <details>
          <summary>{t("More", "更多")}</summary>
          <More bind={bind} timed={timed} />
        </details>
      </div>
      <div className="preview" aria-live="polite">
        {planned && <Preview planned={planned} trigger={trigger} wasPaused={wasPaused} />}
        {!planned && issues[0] && <p className="bad toned">{errorText(issues[0].message)}</p>}
        <button type="button" className="quiet" onClick={onRemove}>
          {t("Remove this trigger", "移除该触发器")}
        </button>
      </div>
    </div>
  );
}

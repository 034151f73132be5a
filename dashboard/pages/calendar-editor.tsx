import { type ReactNode, useState } from "react";
import type { Calendar } from "../../src/model/calendar.js";
import type { Issue } from "../../src/model/errors.js";
import { indexOfName, weekdayOf, WEEKDAYS } from "../../src/time/civil.js";
import { ApiError, call } from "../app/api.js";
import type { Output } from "../app/model.js";
import { t } from "../app/words.js";
import { Dialog } from "../ui/actions.js";
import { Check, Checks, List, Select, Text } from "../ui/fields.js";
import { useSettled } from "../ui/filters.js";
import { DateFields } from "./calendar-dates.js";
import { A_WEEK, dayName, Months } from "./calendar-months.js";
import { binder, type Bound, issuesAt } from "./editor-binding.js";
import { isOutdated, Outdated, TakeOver, unlessMissing, useDraft } from "./editor-draft.js";

export type StoredCalendar = Output<"calendars.get">;
type Kind = Exclude<keyof Calendar, "except">;

/** `rules` keeps what was entered for each kind, and only that of the chosen one is saved. */
interface Draft {
  name: string | undefined;
  kind: Kind;
  rules: Calendar;
}

const EXAMPLES: Partial<Record<Kind, string>> = {
  annual: "12-25, 01-01",
  monthly: "1, 15",
  weekly: "SAT, SUN",
  cron: "* * 0-7 ? * *",
};

const USUAL_WEEK = ["MON", "TUE", "WED", "THU", "FRI"];

export const kindNames = (): Record<Kind, string> => ({
  workingDays: t("Working days", "工作日"),
  dates: t("Dates", "指定日期"),
  annual: t("Days of every year", "每年的日期"),
  monthly: t("Days of every month", "每月的日期"),
  weekly: t("Days of every week", "每周的日子"),
  daily: t("A part of every day", "每天的时段"),
  cron: t("Times that match a cron", "匹配 Cron 的时间"),
});

export const kindOf = (calendar: Calendar): Kind =>
  (Object.keys(calendar).find((key) => key !== "except") as Kind | undefined) ?? "dates";

function draftOf(stored: StoredCalendar | undefined): Draft {
  const rules = stored?.definition ?? { workingDays: {} };
  return { name: stored?.name, kind: kindOf(rules), rules };
}

/** Dates go along between a list of them and a calendar of working days. */
function withKind(draft: Draft, kind: Kind): Draft {
  const { dates, except, workingDays } = draft.rules;
  const wasDates = draft.kind === "dates" && dates;
  const carried: Partial<Record<Kind, Calendar>> = {
    workingDays: wasDates
      ? {
          workingDays: {
            ...workingDays,
            holidays: dates.filter((date) => !except?.includes(date)),
            makeUp: except ?? workingDays?.makeUp,
          },
          except: undefined,
        }
      : { workingDays: workingDays ?? {} },
    dates: { dates: (draft.kind === "workingDays" && workingDays?.holidays) || (dates ?? []) },
  };
  return { ...draft, kind, rules: { ...draft.rules, ...carried[kind] } };
}

const definitionOf = ({ kind, rules }: Draft): Calendar => ({ [kind]: rules[kind], except: rules.except });

function WorkingDays({ bind }: { bind: Bound<Calendar> }): ReactNode {
  const whole = bind("workingDays");
  const inner = bind.within("workingDays", {});
  const { holidays = [], makeUp = [], week = USUAL_WEEK } = whole.value ?? {};
  const worked = new Set(week.map((name) => indexOfName(WEEKDAYS, name)));
  const toggle = (weekday: number, on: boolean): void => {
    const next = A_WEEK.map(weekdayOf).filter((each) => (each === weekday ? on : worked.has(each)));
    inner("week").onChange(next.map((each) => WEEKDAYS[each]!.slice(0, 3).toUpperCase()));
  };
  return (
    <>
      <Checks label={t("The working week", "每周工作日")} error={inner("week").error}>
        {A_WEEK.map((day) => (
          <Check
            key={day}
            label={dayName(day, { weekday: "short" })}
            value={worked.has(weekdayOf(day))}
            onChange={(on) => toggle(weekdayOf(day), on)}
          />
        ))}
      </Checks>
      <DateFields
        labels={{ holidays: t("Holidays", "节假日"), makeUp: t("Make-up working days", "调休上班日") }}
        errors={{ holidays: inner("holidays").error, makeUp: inner("makeUp").error }}
        value={{ holidays, makeUp }}
        onChange={(dates) => whole.onChange({ ...whole.value, ...dates })}
      />
    </>
  );
}

function Rule({ kind, bind }: { kind: Kind; bind: Bound<Calendar> }): ReactNode {
  const field = { label: t("Excludes", "排除"), placeholder: EXAMPLES[kind], required: true };
  switch (kind) {
    case "workingDays":
      return <WorkingDays bind={bind} />;
    case "dates": {
      const { value = [], error, onChange } = bind("dates");
      return (
        <DateFields
          labels={{ holidays: field.label }}
          errors={{ holidays: error }}
          value={{ holidays: value, makeUp: [] }}
          onChange={({ holidays }) => onChange(holidays)}
        />
      );
    }
    case "cron":
      return <Text {...field} {...bind("cron")} />;
    case "monthly": {
      const { value, error, onChange } = bind("monthly");
      return (
        <List {...field} error={error} value={value?.map(String)} onChange={(days) => onChange(days?.map(Number))} />
      );
    }
    case "daily": {
      const span = bind.within("daily", { from: "", to: "" });
      return (
        <div className="form">
          <Text label={t("From", "从")} placeholder="12:00" required {...span("from")} />
          <Text label={t("To", "到")} placeholder="13:00" required {...span("to")} />
        </div>
      );
    }
    case "annual":
    case "weekly":
      return <List {...field} {...bind(kind)} />;
  }
}

export function CalendarDialog({ stored, onClose }: { stored?: StoredCalendar; onClose: () => void }): ReactNode {
  const editing = useDraft(stored ? `calendar ${stored.name}` : "new calendar", stored, draftOf);
  const { base, draft, setDraft } = editing;
  const { name = "", kind } = draft;
  const [force, setForce] = useState(false);
  const [issues, setIssues] = useState<Issue[]>();
  const [outdated, setOutdated] = useState(false);
  const bind = binder(draft.rules, (rules) => setDraft({ ...draft, rules }), issuesAt(issues, "definition"));
  const shown = useSettled(draft);

  const save = async (): Promise<false | void> => {
    try {
      await call("calendars.put", { name, definition: definitionOf(draft), force, ifVersion: base?.version ?? 0 });
      return editing.forget();
    } catch (error) {
      if (!isOutdated(error)) throw error;
      setOutdated(Boolean(stored));
      if (stored) return false;
      const message = t(`There is already a calendar "${name}".`, `日历“${name}”已存在。`);
      throw new ApiError("conflict", message, [{ path: ["name"], message }]);
    }
  };
  const rebase = async (): Promise<void> => {
    editing.rebase(await call("calendars.get", { name }).catch(unlessMissing));
    setOutdated(false);
  };
  return (
    <Dialog
      title={stored ? t("Edit the calendar", "编辑日历") : t("New calendar", "新建日历")}
      verb={t("Save", "保存")}
      run={save}
      onClose={onClose}
      onIssues={setIssues}
    >
      <div className="calendar-editor">
        <div key={editing.generation}>
          <TakeOver what="calendar" source={base?.source} value={force} onChange={setForce} />
          <div className="form halves">
            <Text
              label={t("Name", "名称")}
              required
              readOnly={Boolean(stored)}
              error={issuesAt(issues, "name")[0]?.message}
              value={name}
              onChange={(next) => setDraft({ ...draft, name: next })}
            />
            <Select
              label={t("Kind", "类型")}
              options={kindNames()}
              value={kind}
              onChange={(next) => setDraft(withKind(draft, next))}
            />
          </div>
          <div key={kind}>
            <Rule kind={kind} bind={bind} />
            {(kind !== "workingDays" || draft.rules.except) && (
              <List label={t("But not on these dates", "以下日期除外")} {...bind("except")} />
            )}
          </div>
        </div>
        {shown.rules[shown.kind] !== undefined && <Months calendar={definitionOf(shown)} />}
      </div>
      {editing.notice}
      {outdated && (
        <Outdated rebase={rebase}>
          {t(
            "Someone has changed this calendar since you opened it, so it was not saved.",
            "打开之后，该日历已被他人修改，因此没有保存。",
          )}
        </Outdated>
      )}
    </Dialog>
  );
}

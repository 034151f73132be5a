import { type ReactNode, useState } from "react";
import type { Calendar } from "../../src/model/calendar.js";
import type { Issue } from "../../src/model/errors.js";
import { call } from "../app/api.js";
import type { Output } from "../app/model.js";
import { may, useRead } from "../app/queries.js";
import { useRoute } from "../app/route.js";
import { t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { List, Select, Text } from "../ui/fields.js";
import { Loaded, Page } from "../ui/page.js";
import { PAGE_SIZE, Pager, Table } from "../ui/table.js";
import { Time } from "../ui/values.js";
import { binder, type Bound, issuesAt } from "./editor-binding.js";

type Stored = Output<"calendars.get">;
type Kind = Exclude<keyof Calendar, "except" | "workingDays">;

const EXAMPLES: Partial<Record<Kind, string>> = {
  dates: "2027-10-01, 2027-10-02",
  annual: "12-25, 01-01",
  monthly: "1, 15",
  weekly: "SAT, SUN",
  cron: "* * 0-7 ? * *",
};

const kindNames = (): Record<Kind, string> => ({
  dates: t("Dates", "指定日期"),
  annual: t("Days of every year", "每年的日期"),
  monthly: t("Days of every month", "每月的日期"),
  weekly: t("Days of every week", "每周的日子"),
  daily: t("A part of every day", "每天的时段"),
  cron: t("Times that match a cron", "匹配 Cron 的时间"),
});

const kindOf = (calendar: Calendar): Kind =>
  (Object.keys(calendar).find((key) => key !== "except") as Kind | undefined) ?? "dates";

function ruleOf({ dates, annual, monthly, weekly, daily, cron, except }: Calendar): string {
  const rule = daily ? `${daily.from}–${daily.to}` : (cron ?? (dates ?? annual ?? monthly ?? weekly ?? []).join(", "));
  return except?.length ? `${rule}${t("; but not ", "；不含 ")}${except.join(", ")}` : rule;
}

function Rule({ kind, bind }: { kind: Kind; bind: Bound<Calendar> }): ReactNode {
  const field = { label: t("Excludes", "排除"), placeholder: EXAMPLES[kind], required: true };
  if (kind === "cron") return <Text {...field} {...bind("cron")} />;
  if (kind === "monthly")
    return (
      <List
        {...field}
        error={bind("monthly").error}
        value={bind("monthly").value?.map(String)}
        onChange={(days) => bind("monthly").onChange(days?.map(Number))}
      />
    );
  if (kind !== "daily") return <List {...field} {...bind(kind)} />;
  const span = bind.within("daily", { from: "", to: "" });
  return (
    <div className="form">
      <Text label={t("From", "从")} placeholder="12:00" required {...span("from")} />
      <Text label={t("To", "到")} placeholder="13:00" required {...span("to")} />
    </div>
  );
}

function CalendarDialog({ stored, onClose }: { stored?: Stored; onClose: () => void }): ReactNode {
  const [name = "", setName] = useState(stored?.name);
  const [draft, setDraft] = useState(stored?.definition ?? {});
  const [kind, setKind] = useState(kindOf(draft));
  const [issues, setIssues] = useState<Issue[]>();
  const bind = binder(draft, setDraft, issuesAt(issues, "definition"));
  const save = async (): Promise<void> => {
    const taken = !stored && (await call("calendars.get", { name }).catch(() => undefined));
    if (taken) throw new Error(t(`There is already a calendar "${name}".`, `日历“${name}”已存在。`));
    await call("calendars.put", { name, definition: { [kind]: draft[kind], except: draft.except } });
  };
  return (
    <Dialog
      title={stored ? t("Edit the calendar", "编辑日历") : t("New calendar", "新建日历")}
      verb={t("Save", "保存")}
      run={save}
      onClose={onClose}
      onIssues={setIssues}
    >
      <Text
        label={t("Name", "名称")}
        required
        readOnly={Boolean(stored)}
        error={issuesAt(issues, "name")[0]?.message}
        value={name}
        onChange={setName}
      />
      <Select label={t("Kind", "类型")} options={kindNames()} value={kind} onChange={setKind} />
      <Rule key={kind} kind={kind} bind={bind} />
      <List
        label={t("But not on these dates", "以下日期除外")}
        hint={t("Such as make-up working days.", "例如调休的工作日。")}
        {...bind("except")}
      />
    </Dialog>
  );
}

function controls(row: Stored): ReactNode {
  const { name } = row;
  return (
    <>
      <Opener
        needs="calendars.put"
        look="quiet"
        dialog={(onClose) => <CalendarDialog stored={row} onClose={onClose} />}
      >
        {t("Edit", "编辑")}
      </Opener>
      <Action
        needs="calendars.delete"
        look="quiet"
        confirm={t(`Delete the calendar "${name}"?`, `删除日历“${name}”？`)}
        run={() => call("calendars.delete", { name })}
      >
        {t("Delete", "删除")}
      </Action>
    </>
  );
}

export function Calendars(): ReactNode {
  const list = useRead("calendars.list", { cursor: useRoute().params.cursor, limit: PAGE_SIZE }, "slow");
  return (
    <Page
      title={t("Calendars", "日历")}
      lead={t(
        "Days and times on which a trigger that names the calendar does not fire.",
        "引用某个日历的触发器，不会在它列出的日期和时间触发。",
      )}
      actions={
        <Opener needs="calendars.put" look="primary" dialog={(onClose) => <CalendarDialog onClose={onClose} />}>
          {t("New calendar", "新建日历")}
        </Opener>
      }
    >
      <Loaded query={list}>
        {({ items, cursor }) => (
          <>
            <Table
              rows={items}
              keyOf={(row) => row.name}
              empty={t("There are no calendars yet.", "还没有日历。")}
              columns={[
                [t("Name", "名称"), (row) => <span className="name">{row.name}</span>],
                [t("Kind", "类型"), (row) => kindNames()[kindOf(row.definition)], "minor"],
                [
                  t("Excludes", "排除"),
                  ({ definition }) => <span title={ruleOf(definition)}>{ruleOf(definition)}</span>,
                  "wide",
                ],
                [t("Updated", "更新于"), (row) => <Time at={row.updatedAt} />, "time minor"],
                may("calendars.put") && ["", controls, "controls"],
              ]}
            />
            <Pager next={cursor} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

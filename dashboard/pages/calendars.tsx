import type { ReactNode } from "react";
import type { Calendar } from "../../src/model/calendar.js";
import { call } from "../app/api.js";
import { useIsMissing } from "../app/missing.js";
import { may, useRead } from "../app/queries.js";
import { go, href, useRoute } from "../app/route.js";
import { counted, t } from "../app/words.js";
import { Action, Opener } from "../ui/actions.js";
import { Loaded, Page, Problem, Section } from "../ui/page.js";
import { PAGE_SIZE, Pager, Table } from "../ui/table.js";
import { Time } from "../ui/values.js";
import { CalendarDialog, kindNames, kindOf, type StoredCalendar } from "./calendar-editor.js";
import { Months } from "./calendar-months.js";

export const calendarHref = (name: string): string => href(["calendars", name]);

function ruleOf({ workingDays, dates, annual, monthly, weekly, daily, cron, except }: Calendar): string {
  const holidays = counted(workingDays?.holidays?.length ?? 0, "holiday", "个节假日");
  const makeUp = counted(workingDays?.makeUp?.length ?? 0, "make-up day", "个调休上班日");
  const rule = workingDays
    ? t(`All but its working days: ${holidays}, ${makeUp}`, `非工作日：${holidays}，${makeUp}`)
    : daily
      ? `${daily.from}–${daily.to}`
      : (cron ?? (dates ?? annual ?? monthly ?? weekly ?? []).join(", "));
  return except?.length ? `${rule}${t("; but not ", "；不含 ")}${except.join(", ")}` : rule;
}

function Controls({ calendar, look }: { calendar: StoredCalendar; look: "quiet" | "primary" }): ReactNode {
  const { name } = calendar;
  return (
    <>
      <Opener
        needs="calendars.put"
        look={look}
        dialog={(onClose) => <CalendarDialog stored={calendar} onClose={onClose} />}
      >
        {t("Edit", "编辑")}
      </Opener>
      <Action
        needs="calendars.delete"
        look="quiet"
        confirm={t(`Delete the calendar "${name}"?`, `删除日历“${name}”？`)}
        run={() => call("calendars.delete", { name }).then(() => go("#/calendars"))}
      >
        {t("Delete", "删除")}
      </Action>
    </>
  );
}

function CalendarPage({ name }: { name: string }): ReactNode {
  const query = useRead("calendars.get", { name }, "slow");
  const isMissing = useIsMissing(query);
  const calendar = isMissing ? undefined : query.data;
  const changes = <a href={href(["audit"], { target: name })}>{t("Changes", "变更记录")} →</a>;
  return (
    <Page
      title={name}
      above={<a href="#/calendars">{t("Calendars", "日历")}</a>}
      lead={
        calendar && (
          <span className="dotted">
            <span>{t(`Version ${calendar.version}`, `版本 ${calendar.version}`)}</span>
            <span>{calendar.source ?? t("By hand", "手动")}</span>
            <Time at={calendar.updatedAt} />
          </span>
        )
      }
      actions={calendar && <Controls calendar={calendar} look="primary" />}
    >
      {isMissing ? (
        <Problem error={query.error} />
      ) : (
        <Loaded query={query}>
          {({ definition }) => (
            <Section title={kindNames()[kindOf(definition)]} aside={changes}>
              {!definition.workingDays && !definition.dates && <p>{ruleOf(definition)}</p>}
              <Months calendar={definition} />
            </Section>
          )}
        </Loaded>
      )}
    </Page>
  );
}

function CalendarList(): ReactNode {
  const list = useRead("calendars.list", { cursor: useRoute().params.cursor, limit: PAGE_SIZE }, "slow");
  const link = ({ name }: StoredCalendar): ReactNode => (
    <a className="name" href={calendarHref(name)}>
      {name}
    </a>
  );
  return (
    <Page
      title={t("Calendars", "日历")}
      lead={t(
        "Days and times on which a trigger that names the calendar does not fire.",
        "引用某个日历的触发器，不会在它排除的日期和时间触发。",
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
                [t("Name", "名称"), link],
                [t("Kind", "类型"), (row) => kindNames()[kindOf(row.definition)], "minor"],
                [t("Excludes", "排除"), (row) => ruleOf(row.definition), "wide"],
                [t("Source", "来源"), (row) => row.source ?? t("By hand", "手动"), "cut minor"],
                [t("Updated", "更新于"), (row) => <Time at={row.updatedAt} />, "time minor"],
                may("calendars.put") && ["", (row) => <Controls calendar={row} look="quiet" />, "controls"],
              ]}
            />
            <Pager next={cursor} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function Calendars(): ReactNode {
  const [, name] = useRoute().path;
  return name ? <CalendarPage name={name} /> : <CalendarList />;
}

import type { ReactNode } from "react";
import type { FieldChanges } from "../../src/model/field-change.js";
import { MODEL, type Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { runHref, useRoute } from "../app/route.js";
import { t } from "../app/words.js";
import { Filter, GroupFilter } from "../ui/filters.js";
import { Loaded, Page } from "../ui/page.js";
import { PAGE_SIZE, Pager, Table } from "../ui/table.js";
import { JobLink, NOTHING, Time } from "../ui/values.js";
import { calendarHref } from "./calendars.js";
import { Changes, editName } from "./changes.js";

type Entry = Output<"audit.list">["items"][number];

/** What an entry about an edit of a job or a calendar has. */
type Edit = FieldChanges & { job?: string; calendar?: string; version?: number };

const CHANGES = Object.entries(MODEL.OPERATIONS)
  .filter(([name, { method, role }]) => method !== "GET" && role !== "viewer" && name !== "jobs.preview")
  .map(([name]) => name);

function subject({ operation, group, target, detail: value }: Entry): ReactNode {
  const { job, calendar } = (value ?? {}) as Edit;
  if (target && calendar) return <a href={calendarHref(target)}>{target}</a>;
  if (target && group && (job || /^(jobs|triggers)\./.test(operation))) return <JobLink group={group} name={target} />;
  if (target && /^runs\.(cancel|retry)/.test(operation)) return <a href={runHref({ id: target })}>{target}</a>;
  return target ?? group ?? NOTHING;
}

function detail({ detail: value }: Entry): ReactNode {
  const { job, calendar, version, changes, omitted } = (value ?? {}) as Edit;
  const edit = job ?? calendar;
  if (edit && (version || calendar)) {
    return (
      <>
        {editName(edit)}
        {version && <span className="faint">{t(`, version ${version}`, `，版本 ${version}`)}</span>}
        <Changes changes={changes} omitted={omitted} />
      </>
    );
  }
  const pairs = Object.entries(value ?? {}).filter(([, each]) => each !== null);
  const text = pairs.map(([key, each]) => `${key}: ${typeof each === "string" ? each : JSON.stringify(each)}`);
  return <span className="faint">{text.join(" · ")}</span>;
}

export function Audit(): ReactNode {
  const { actor, operation, group, target, cursor } = useRoute().params;
  const list = useRead("audit.list", { actor, operation, group, target, cursor, limit: PAGE_SIZE }, "slow");
  return (
    <Page title={t("Audit log", "审计日志")}>
      <div className="filters">
        <Filter name="actor" label={t("Who", "操作者")} suggestions={list.data?.items.map((entry) => entry.actor)} />
        <Filter name="operation" label={t("Operation", "操作")} suggestions={CHANGES} />
        <GroupFilter />
        <Filter
          name="target"
          label={t("Target", "对象")}
          placeholder={t("Such as billing/settle", "例如 billing/settle")}
        />
      </div>
      <Loaded query={list}>
        {({ items, cursor: next }) => (
          <>
            <Table
              rows={items}
              keyOf={(entry) => entry.id}
              empty={t("No such change has been made.", "没有这样的变更。")}
              columns={[
                [t("When", "时间"), (entry) => <Time at={entry.at} exact />, "time"],
                [t("Who", "操作者"), (entry) => entry.actor, "cut"],
                [t("Operation", "操作"), (entry) => <code>{entry.operation}</code>],
                [t("Target", "对象"), subject, "cut"],
                [t("Detail", "详情"), detail, "wrap minor"],
              ]}
            />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

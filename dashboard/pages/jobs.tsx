import type { ReactNode } from "react";
import { call } from "../app/api.js";
import type { Job } from "../app/model.js";
import { preferences } from "../app/preferences.js";
import { may, useRead } from "../app/queries.js";
import { jobHref, useRoute } from "../app/route.js";
import { t } from "../app/words.js";
import { Action } from "../ui/actions.js";
import { Filter, GroupFilter, PoolFilter, Tabs } from "../ui/filters.js";
import { Loaded, Page } from "../ui/page.js";
import { PAGE_SIZE, Pager, Table } from "../ui/table.js";
import { JobLink, NOTHING, PINS, Pins, State, Time } from "../ui/values.js";
import { EditJob, jobState, keyOf, PauseJob, RunNow } from "./job-controls.js";

function NextFire({ job }: { job: Job }): ReactNode {
  const state = jobState(job);
  if (!state) return NOTHING;
  return state === "scheduled" ? <Time at={job.status.nextFireAt} /> : <State of={state} />;
}

function JobsTable({ jobs, filtered }: { jobs: Job[]; filtered: boolean }): ReactNode {
  const { language } = preferences.value;
  const glances = useRead("jobs.glance", { jobs: jobs.map(keyOf), language, runs: PINS }).data;
  const glanceAt = (job: Job): NonNullable<typeof glances>[number] | undefined =>
    glances?.find((each) => each.group === job.group && each.name === job.name);
  const schedule = (job: Job): ReactNode => {
    if (job.triggers.length === 0) return <span className="faint">{t("Only by hand", "仅手动")}</span>;
    const words = glanceAt(job)?.triggers.map((trigger) => trigger.words);
    return words?.join(" · ");
  };
  const controls = (job: Job): ReactNode => (
    <>
      <RunNow job={job} look="quiet" />
      <PauseJob job={job} look="quiet" />
      <EditJob job={job} look="quiet" />
    </>
  );
  return (
    <Table
      rows={jobs}
      keyOf={(job) => jobHref(job)}
      empty={
        filtered ? t("No job fits these filters.", "没有符合条件的作业。") : t("There are no jobs yet.", "还没有作业。")
      }
      columns={[
        [t("Job", "作业"), (job) => <JobLink {...job} />],
        [t("Schedule", "计划"), schedule, "wrap minor"],
        [t("Pool", "执行器池"), (job) => job.executor, "minor cut"],
        [t("Recent runs", "最近运行"), (job) => <Pins runs={glanceAt(job)?.runs} />],
        [t("Next", "下次"), (job) => <NextFire job={job} />, "time"],
        may("jobs.run") && ["", controls, "controls minor"],
      ]}
    />
  );
}

function PauseGroup({ group }: { group: string }): ReactNode {
  const found = useRead("groups.list", { limit: 1000 }, "slow").data?.items.find((each) => each.name === group);
  if (!found) return null;
  const question = t(
    `No trigger in "${group}" will fire until it is resumed.`,
    `恢复之前，“${group}”中的触发器都不会触发。`,
  );
  return (
    <Action
      needs="groups.pause"
      confirm={found.paused ? undefined : question}
      run={() => call(found.paused ? "groups.resume" : "groups.pause", { group })}
    >
      {found.paused ? t("Resume the group", "恢复分组") : t("Pause the group", "暂停分组")}
    </Action>
  );
}

export function Jobs(): ReactNode {
  const { search, group, pool, show, cursor } = useRoute().params;
  const paused = show === "paused" ? true : show === "active" ? false : undefined;
  const list = useRead("jobs.list", { search, group, pool, paused, cursor, limit: PAGE_SIZE });
  const actions = (
    <>
      {group && <PauseGroup group={group} />}
      {may("jobs.put") && (
        <a className="button primary" href="#/jobs/new">
          {t("New job", "新建作业")}
        </a>
      )}
    </>
  );
  return (
    <Page title={t("Jobs", "作业")} actions={actions}>
      <div className="filters">
        <Filter name="search" label={t("Search", "搜索")} placeholder={t("Name, group or task", "名称、分组或任务")} />
        <GroupFilter />
        <PoolFilter />
        <Tabs
          name="show"
          choices={[
            ["all", t("All", "全部")],
            ["active", t("Not paused", "未暂停")],
            ["paused", t("Paused", "已暂停")],
          ]}
        />
      </div>
      <Loaded query={list}>
        {({ items, cursor: next }) => (
          <>
            <JobsTable jobs={items} filtered={Boolean(search ?? group ?? pool ?? show)} />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

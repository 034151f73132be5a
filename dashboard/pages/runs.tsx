import { type ReactNode, useState } from "react";
import { MODEL, type Run, type RunState } from "../app/model.js";
import { may, useRead } from "../app/queries.js";
import { refine, useRoute } from "../app/route.js";
import { jobLabel, runLabel, stateName, t } from "../app/words.js";
import { DayOrTime, instantOf } from "../ui/day-or-time.js";
import { Select } from "../ui/fields.js";
import { Filter, GroupFilter, PoolFilter, Tabs } from "../ui/filters.js";
import { Loaded, Page } from "../ui/page.js";
import { type Column, PAGE_SIZE, Pager } from "../ui/table.js";
import { FAILURES } from "./attention.js";
import { BulkOnChosen, BulkOnFilter, type RunFilter } from "./runs-bulk.js";
import { RunsTable } from "./runs-table.js";

export function Runs(): ReactNode {
  const { state, job, group, task, pool, from, to, by: byText, cursor } = useRoute().params;
  const states = state?.split(",").filter((each): each is RunState => MODEL.RUN_STATES.includes(each as RunState));
  const by = byText === "finished" ? "finished" : "scheduled";
  const range = { from: instantOf(from, "first"), to: instantOf(to, "last"), by } as const;
  const filter: RunFilter = { state: states?.length ? states : undefined, job, group, task, pool, ...range };
  // No index serves these two, so they may read much of history.
  const isCostly = !job && (task ?? (by === "scheduled" ? to : undefined)) !== undefined;
  const list = useRead("runs.list", { ...filter, cursor, limit: PAGE_SIZE }, isCostly ? "slow" : "usual");
  const known = useRead("jobs.list", { search: job, group, limit: 20 }, "never").data?.items;
  const tasks = useRead("executors.list", {}, "never").data?.flatMap((each) => each.tasks);

  const [ids, setIds] = useState<string[]>([]);
  const runs = list.data?.items ?? [];
  const chosen = runs.filter((run) => ids.includes(run.id));
  const box = (label: string, some: Run[]): ReactNode => {
    const own = some.map((run) => run.id);
    const checked = own.every((id) => ids.includes(id));
    return (
      <input
        type="checkbox"
        aria-label={label}
        checked={checked}
        onChange={() => setIds(checked ? ids.filter((id) => !own.includes(id)) : [...ids, ...own])}
      />
    );
  };
  const boxes: Column<Run> = [
    box(t("Select all", "全选"), runs),
    (run) => box(t("Select ", "选择 ") + runLabel(run), [run]),
    "box",
  ];

  // A name alone means the default group, which is seldom what someone who types one wants.
  const elsewhere = known?.filter((each) => each.name === job && !group && each.group !== "default") ?? [];
  // One-off runs are shown under their task's name, which looks like a job's.
  const mayBeTask =
    job && !task && list.data?.items.length === 0 && !known?.some((each) => [each.name, jobLabel(each)].includes(job));
  const bulk =
    chosen.length > 0 ? <BulkOnChosen chosen={chosen} onDone={() => setIds([])} /> : <BulkOnFilter filter={filter} />;
  return (
    <Page title={t("Runs", "运行")} actions={runs.length > 0 && bulk}>
      <Tabs
        name="state"
        choices={[
          ["all", t("All", "全部")],
          ["running", stateName("running")],
          ["pending", stateName("pending")],
          [FAILURES, stateName("failed")],
          ["skipped,misfired", t("Missed", "未运行")],
          ["cancelled", stateName("cancelled")],
          ["succeeded", stateName("succeeded")],
        ]}
      />
      <div className="filters">
        <GroupFilter />
        <Filter name="job" label={t("Job", "作业")} suggestions={known?.map(jobLabel)} />
        <Filter name="task" label={t("Task", "任务")} suggestions={tasks} />
        <PoolFilter />
      </div>
      <div className="filters">
        <Select
          label={t("When", "时间依据")}
          value={by}
          options={{ scheduled: t("Scheduled", "计划时间"), finished: t("Finished", "结束时间") }}
          onChange={(value) => refine({ by: value === "finished" ? value : undefined })}
        />
        <DayOrTime label={t("From", "从")} value={from} onChange={(time) => refine({ from: time })} />
        <DayOrTime label={t("To", "到")} value={to} onChange={(time) => refine({ to: time })} />
        {mayBeTask && (
          <button onClick={() => refine({ job: undefined, task: job })}>
            {t(`Look for the task ${job}`, `按任务 ${job} 查找`)}
          </button>
        )}
        {elsewhere.map((each) => (
          <button key={each.group} onClick={() => refine({ group: each.group })}>
            {t(`Look in the group ${each.group}`, `在分组 ${each.group} 中查找`)}
          </button>
        ))}
      </div>
      <Loaded query={list}>
        {({ cursor: next }) => (
          <>
            <RunsTable
              runs={runs}
              time={(from ?? to) ? by : undefined}
              first={may("runs.retryMany") ? boxes : undefined}
              empty={t("There are no such runs.", "没有这样的运行。")}
            />
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

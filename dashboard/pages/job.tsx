import type { ReactNode } from "react";
import { fitsPlacement, hasTask } from "../../src/model/placement.js";
import { call } from "../app/api.js";
import { useIsMissing } from "../app/missing.js";
import type { Job, JobKey, Output } from "../app/model.js";
import { preferences } from "../app/preferences.js";
import { may, useRead } from "../app/queries.js";
import { whyNotEditable } from "../app/reach.js";
import { go, href, jobHref } from "../app/route.js";
import { counted, jobLabel, limitText, t } from "../app/words.js";
import { Action } from "../ui/actions.js";
import { Facts, Loaded, Notice, Page, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { NOTHING, Payload, State, Time } from "../ui/values.js";
import { Backfills, StartBackfill } from "./backfills.js";
import { hasDraft } from "./editor-draft.js";
import { draftName } from "./editor-job.js";
import { Explain } from "./explain.js";
import { Graph } from "./graph.js";
import { EditJob, jobState, keyOf, PauseJob, RunNow } from "./job-controls.js";
import { JobHistory } from "./job-history.js";
import { RunsTable } from "./runs-table.js";
import { Timeline, TIMELINE } from "./timeline.js";

type Described = Output<"jobs.glance">[number]["triggers"];

function Triggers({ job, described }: { job: Job; described: Described }): ReactNode {
  type Row = Job["status"]["triggers"][number];
  const schedule = ({ name, error }: Row): ReactNode => (
    <>
      {described.find((each) => each.name === name)?.words}{" "}
      <code>{job.triggers.find((each) => each.name === name)?.cron}</code>
      {error && <div className="bad toned">{error}</div>}
    </>
  );
  const toggle = ({ name, pausedBy }: Row): ReactNode => {
    const paused = pausedBy.includes("trigger");
    if (!paused && pausedBy.length > 0) return null;
    const run = (): Promise<null> =>
      call(paused ? "triggers.resume" : "triggers.pause", { ...keyOf(job), trigger: name });
    return (
      <Action needs="triggers.pause" look="quiet" run={run}>
        {paused ? t("Resume", "恢复") : t("Pause", "暂停")}
      </Action>
    );
  };
  return (
    <Table
      rows={job.status.triggers}
      keyOf={(row) => row.name}
      empty={t("It has no trigger, so it runs only by hand.", "它没有触发器，只能手动运行。")}
      columns={[
        [t("Name", "名称"), (row) => row.name, "cut minor"],
        [t("Schedule", "计划"), schedule, "wrap"],
        [t("State", "状态"), (row) => <State of={row.state} />],
        [t("Next", "下次"), (row) => (row.state === "scheduled" ? <Time at={row.nextFireAt} /> : NOTHING), "time"],
        ["", toggle, "controls"],
      ]}
    />
  );
}

function Settings({ job }: { job: Job }): ReactNode {
  const task = job.task ?? job.name;
  const able = useRead("executors.list", {}).data?.filter(
    (each) => each.pool === job.executor && hasTask(new Set(each.tasks), task) && fitsPlacement(each, job),
  );
  const executors = able && (
    <a className={able.length === 0 ? "bad toned" : undefined} href={href(["executors"], { pool: job.executor })}>
      {able.length === 0 ? t("None can run it", "没有可运行它的执行器") : counted(able.length, "executor", "个执行器")}
    </a>
  );
  const { retry, status } = job;
  return (
    <Section title={t("Definition", "定义")}>
      <Facts
        of={[
          [t("Task", "任务"), <code key="task">{task}</code>],
          [t("Pool", "执行器池"), job.executor],
          [t("Executors", "执行器"), executors],
          [t("Route", "路由"), job.route],
          [t("Labels", "标签"), job.labels?.join(", ")],
          [t("Hosts", "主机"), job.hosts?.join(", ")],
          [t("Overlap", "重叠策略"), job.overlap],
          [t("Timeout", "超时"), job.timeout],
          [t("Attempts", "最多尝试"), retry?.maxAttempts],
          [t("Backoff", "重试间隔"), retry?.backoff],
          [
            t("Recover", "故障恢复"),
            job.recover === false ? t("No", "否") : (job.recover ?? (retry?.maxAttempts ?? 1) > 1) && t("Yes", "是"),
          ],
          [
            t("Limits", "限流"),
            job.limits?.map((limit) => `${limit.name ? `${limit.name}: ` : ""}${limitText(limit)}`).join(t("; ", "；")),
          ],
          [t("Succeed within", "成功期限"), job.succeedWithin],
          [t("Source", "来源"), status.source ?? t("By hand", "手动")],
          [t("Version", "版本"), status.version],
          [t("Updated", "更新于"), <Time key="updated" at={status.updatedAt} />],
        ]}
      />
    </Section>
  );
}

function Controls({ job }: { job: Job }): ReactNode {
  const remove = async (): Promise<void> => {
    await call("jobs.delete", keyOf(job));
    go("#/jobs");
  };
  const question = t(
    `Delete ${jobLabel(job)}? Its pending runs are cancelled, a running one finishes, and its history stays.`,
    `删除 ${jobLabel(job)}？等待中的运行会被取消，正在进行的运行会继续完成，历史记录会保留。`,
  );
  if (!may("jobs.put")) return null;
  return (
    <>
      <Action needs="jobs.delete" look="quiet" confirm={question} run={remove}>
        {t("Delete", "删除")}
      </Action>
      <a className="button quiet" href={jobHref(job, "copy")}>
        {t("Copy", "复制")}
      </a>
      <StartBackfill job={job} />
      <EditJob job={job} />
      <PauseJob job={job} />
      <RunNow job={job} look="primary" />
    </>
  );
}

function Story({ job }: { job: Job }): ReactNode {
  const key = keyOf(job);
  const filter = { group: job.group, job: job.name };
  const [glance] =
    useRead("jobs.glance", { jobs: [key], language: preferences.value.language, ...TIMELINE }).data ?? [];
  const runs = useRead("runs.list", { ...filter, limit: 10 });
  return (
    <div className="columns">
      <div>
        {may("jobs.put") && whyNotEditable(job) && <Notice tone="idle">{whyNotEditable(job)}</Notice>}
        {hasDraft(draftName(key)) && (
          <Notice tone="busy">
            {t("You have unsaved changes to this job.", "你对该作业有未保存的修改。")}
            <a className="button" href={jobHref(job, "edit")}>
              {t("Go on with them", "继续修改")}
            </a>
          </Notice>
        )}
        {job.status.error && <Notice tone="bad">{job.status.error}</Notice>}
        {job.status.orphaned && (
          <Notice tone="bad">
            {t(
              `No executor in the pool ${job.executor} has the task ${job.task ?? job.name}, so this job cannot run. Start one that has it, or delete the job.`,
              `执行器池 ${job.executor} 中没有执行器提供任务 ${job.task ?? job.name}，该作业无法运行。请启动提供该任务的执行器，或删除该作业。`,
            )}
          </Notice>
        )}
        <Explain job={key} />
        {glance && <Timeline {...glance} />}
        <Graph job={key} />
        <Backfills job={key} />
        <Section title={t("Triggers", "触发器")}>
          <Triggers job={job} described={glance?.triggers ?? []} />
        </Section>
        <Section
          title={t("Recent runs", "最近运行")}
          aside={<a href={href(["runs"], filter)}>{t("All its runs", "它的全部运行")} →</a>}
        >
          <Loaded query={runs}>
            {({ items }) => <RunsTable runs={items} ofOneJob empty={t("It has not run yet.", "尚未运行过。")} />}
          </Loaded>
        </Section>
        <JobHistory jobKey={key} job={job} />
      </div>
      <div>
        <Settings job={job} />
        <Payload title={t("Data", "数据")} value={job.data} />
        <Payload title={t("Saved state", "已保存的状态")} value={job.status.state} />
      </div>
    </div>
  );
}

function Missing({ job }: { job: JobKey }): ReactNode {
  const history = useRead("jobs.history", { ...job, limit: 1 });
  const neverWas = useIsMissing(history);
  if (neverWas)
    return <Notice tone="bad">{t(`There is no job ${jobLabel(job)}.`, `没有作业 ${jobLabel(job)}。`)}</Notice>;
  return (
    <Loaded query={history}>
      {() => (
        <>
          <Notice tone="warn">
            {t("This job has been deleted, and no longer fires.", "该作业已被删除，不会再触发。")}
            <a href={href(["runs"], { group: job.group, job: job.name })}>{t("All its runs", "它的全部运行")} →</a>
          </Notice>
          <JobHistory jobKey={job} job={undefined} />
        </>
      )}
    </Loaded>
  );
}

export function JobPage({ job: key }: { job: JobKey }): ReactNode {
  const query = useRead("jobs.get", key);
  const isMissing = useIsMissing(query);
  const job = isMissing ? undefined : query.data;
  const state = job && jobState(job);
  return (
    <Page
      title={key.name}
      above={
        <>
          <a href="#/jobs">{t("Jobs", "作业")}</a> / <a href={href(["jobs"], { group: key.group })}>{key.group}</a>
        </>
      }
      lead={
        <span className="dotted">
          {state && <State of={state} />}
          {job?.description && <span className="description">{job.description}</span>}
        </span>
      }
      actions={job && <Controls job={job} />}
    >
      {isMissing ? <Missing job={key} /> : <Loaded query={query}>{(loaded) => <Story job={loaded} />}</Loaded>}
    </Page>
  );
}

import { type ReactNode, useState } from "react";
import { call } from "../app/api.js";
import type { Run } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { hasPool } from "../app/reach.js";
import { href, jobHref, runHref } from "../app/route.js";
import { duration, elapsed } from "../app/time.js";
import { fullLimitText, isOpen, originName, remarkOn, runLabel, t, toneOf } from "../app/words.js";
import { Action } from "../ui/actions.js";
import { Facts, Loaded, Notice, Page, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Elapsed, Meter, Payload, State, Time } from "../ui/values.js";
import { Answers } from "./explain.js";
import { RunLog } from "./run-log.js";
import { RunSteps } from "./run-steps.js";

function Failure({ run: { error, state } }: { run: Run }): ReactNode {
  if (!error || state === "cancelled") return null;
  return (
    <div className="failure" role="alert">
      <small>
        {error.name}
        {state === "pending" && t(", in the attempt before", "（上一次尝试）")}
      </small>
      <p>{error.message}</p>
      {error.stack && (
        <details>
          <summary>{t("Stack", "调用栈")}</summary>
          <pre tabIndex={0}>{error.stack}</pre>
        </details>
      )}
    </div>
  );
}

/** From its instant to its end, with waiting apart from running. */
function Phases({ run }: { run: Run }): ReactNode {
  const phases: { tone: string; length: number }[] = [];
  let since: string | null = run.scheduledAt;
  for (const { state, startedAt, finishedAt } of run.attempts) {
    if (!startedAt || !since) continue;
    phases.push(
      { tone: "wait", length: elapsed(since, startedAt) },
      { tone: toneOf(state), length: elapsed(startedAt, finishedAt) },
    );
    since = finishedAt;
  }
  if (since && run.state === "pending") phases.push({ tone: "wait", length: elapsed(since, null) });
  const total = (waiting: boolean): number =>
    phases.reduce((sum, { tone, length }) => sum + ((tone === "wait") === waiting ? Math.max(length, 0) : 0), 0);
  if (total(true) + total(false) === 0) return null;
  return (
    <div className="phases">
      <div>
        {phases.map(
          ({ tone, length }, i) =>
            length > 0 && <i key={i} className={tone} title={duration(length)} style={{ flexGrow: length }} />,
        )}
      </div>
      <span className="legend">
        <span className="wait">
          {t("Waited", "等待")} <b>{duration(total(true))}</b>
        </span>
        <span className={toneOf(run.state)}>
          {t("Ran", "运行")} <b>{duration(total(false))}</b>
        </span>
      </span>
    </div>
  );
}

function whyNoAttempts(run: Run): string {
  if (run.postponed?.steps) return t("The attempt goes on when its wait is over.", "等待结束后将继续本次尝试。");
  if (run.attempt > 0) return t("Its task put the attempt off.", "任务推迟了本次尝试。");
  return isOpen(run)
    ? t("It has not been sent to an executor yet.", "尚未分派给执行器。")
    : t("It was never sent to an executor.", "从未分派给执行器。");
}

function Attempts({ run }: { run: Run }): ReactNode {
  const executors = useRead("executors.list", {}, "slow").data;
  return (
    <Section title={t("Attempts", "尝试")}>
      <Phases run={run} />
      <Table
        rows={run.attempts}
        keyOf={(each) => each.attempt}
        empty={whyNoAttempts(run)}
        columns={[
          ["#", (each) => each.attempt],
          [t("State", "状态"), (each) => <State of={each.state} />],
          [
            "",
            ({ error }) => (
              <span className="reason" title={error?.message}>
                {error?.message}
              </span>
            ),
            "wide minor",
          ],
          [
            t("Executor", "执行器"),
            ({ executor, host }) => executors?.find(({ id }) => id === executor)?.label ?? host ?? executor,
            "cut minor",
          ],
          [t("Took", "耗时"), (each) => <Elapsed from={each.startedAt} to={each.finishedAt} />, "number"],
          [t("Started", "开始"), (each) => <Time at={each.startedAt} />, "time"],
        ]}
      />
    </Section>
  );
}

function Story({ run }: { run: Run }): ReactNode {
  const remark = remarkOn(run);
  const { progress, part, parent } = run;
  const exact = (time: string | null | undefined): ReactNode => time && <Time at={time} exact />;
  return (
    <div className="columns">
      <div>
        <Failure run={run} />
        {remark && <Notice tone={run.postponed?.steps ? "idle" : "warn"}>{remark}</Notice>}
        {run.job === null &&
          run.heldBy?.map((limit, i) => (
            <Notice key={i} tone="warn">
              {t(`It is waiting for the limit ${fullLimitText(limit)}.`, `正在等待限流 ${fullLimitText(limit)}。`)}
            </Notice>
          ))}
        {run.state === "pending" && run.job !== null && (
          <Answers job={{ group: run.group, name: run.job }} at={run.scheduledAt} except={run.id} />
        )}
        {progress && run.state !== "succeeded" && (
          <div className={isOpen(run) ? "progress" : "progress stopped"}>
            <Meter value={progress.fraction} of={1} label={t("Progress", "进度")} />
            <b>{Math.floor(progress.fraction * 100)}%</b> {progress.message}
          </div>
        )}
        {run.hasSteps && <RunSteps run={run} />}
        <Attempts run={run} />
        {run.attempt > 0 && <RunLog run={run} />}
      </div>
      <div>
        <Section title={t("Details", "详情")}>
          <Facts
            of={[
              [t("Scheduled", "计划时间"), exact(run.scheduledAt)],
              [t("Missed since", "错过始于"), exact(run.missedSince)],
              [t("Not before", "不早于"), exact(run.notBefore)],
              [t("Waited for limit", "曾等待限流"), run.waitedFor],
              [t("Started", "开始"), exact(run.startedAt)],
              [t("Finished", "结束"), exact(run.finishedAt)],
              [t("Origin", "来源"), originName(run.origin)],
              [t("Parent", "父运行"), parent && <a href={runHref(parent)}>{`${parent.step} #${parent.index}`}</a>],
              [t("Trigger", "触发器"), run.trigger],
              [t("Task", "任务"), <code key="task">{run.task}</code>],
              [
                t("Pool", "执行器池"),
                <a key="pool" href={href(["executors"], { pool: run.pool })}>
                  {run.pool}
                </a>,
              ],
              [t("Host", "主机"), run.host],
              [t("Part", "分片"), part && `${part.index + 1} / ${part.total}`],
              [t("Key", "幂等键"), run.key],
              ["ID", <code key="id">{run.id}</code>],
            ]}
          />
        </Section>
        <Payload
          title={run.resultCut ? t("Result (cut short)", "结果（已截断）") : t("Result", "结果")}
          value={run.result}
        />
        <Payload title={t("Data", "数据")} value={run.data} />
      </div>
    </div>
  );
}

export function RunPage({ id }: { id: string }): ReactNode {
  const [settled, setSettled] = useState(false);
  const query = useRead("runs.get", { id }, settled ? "usual" : "fast");
  const run = query.data;
  if (run && isOpen(run) === settled) setSettled(!settled);

  const actions = run && (
    <>
      {run.job !== null && (
        <a className="button" href={jobHref({ group: run.group, name: run.job })}>
          {t("Open the job", "打开作业")}
        </a>
      )}
      {/* Two buttons, or a click meant to cancel a run that has just ended would start it again. */}
      <Action needs="runs.cancel" disabled={!isOpen(run)} run={() => call("runs.cancel", { id })}>
        {t("Cancel", "取消")}
      </Action>
      {run.stopping && (
        <Action
          needs="runs.cancel"
          confirm={t(
            "Give this run up without waiting for its task to stop? The job's next run may then overlap it.",
            "不等任务停止就放弃这次运行？作业的下一次运行可能与它重叠。",
          )}
          run={() => call("runs.cancel", { id, force: true })}
        >
          {t("Give up", "强制结束")}
        </Action>
      )}
      <Action
        needs="runs.retry"
        look="primary"
        disabled={isOpen(run) || !hasPool(run.pool)}
        run={() => call("runs.retry", { id })}
      >
        {t("Retry", "重试")}
      </Action>
    </>
  );
  const lead = run && (
    <span className="dotted">
      <State of={run.state} />
      <Time at={run.finishedAt ?? run.startedAt ?? run.scheduledAt} />
    </span>
  );
  return (
    <Page
      title={run ? runLabel(run) : id}
      above={<a href="#/runs">{t("Runs", "运行")}</a>}
      lead={lead}
      actions={actions}
    >
      <Loaded query={query}>{(loaded) => <Story run={loaded} />}</Loaded>
    </Page>
  );
}

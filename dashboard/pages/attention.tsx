/** What is wrong, with the reason beside it. The headline is made from the same rows, so the two cannot disagree. */
import type { ReactNode } from "react";
import type { Run, RunMark } from "../app/model.js";
import { href, runHref } from "../app/route.js";
import { counted, number, remarkOn, stateName, t } from "../app/words.js";
import { Empty, Section } from "../ui/page.js";
import { JobLink, JobName, Pins, Time } from "../ui/values.js";
import { type Fault, faultsOf, type Health, nothingFires } from "./faults.js";

export const FAILURES = "failed,timed-out,lost";

interface Failure {
  latest: Run;
  count?: number;
  recent?: RunMark[];
  recovered?: boolean;
}

function presentTrouble(health: Health): { failures: Failure[]; faults: Fault[] } {
  const { failing, retrying } = health.attention;
  return {
    failures: [...failing.filter((each) => !each.recovered), ...retrying.map((latest) => ({ latest }))],
    faults: faultsOf(health).filter((each) => !each.isPast),
  };
}

export function headline(health: Health): string {
  if (nothingFires(health)) return t("No scheduler is firing", "没有调度器在触发");
  const { failures, faults } = presentTrouble(health);
  const tasks = failures.filter(({ latest }) => latest.job === null).length;
  const jobs = failures.length - tasks;
  if (failures.length > 0) {
    const counts = [
      jobs > 0 && counted(jobs, "job", "个作业"),
      tasks > 0 && counted(tasks, "one-off task", "个一次性任务"),
    ];
    const who = counts.filter(Boolean).join(t(" and ", "和 "));
    return health.attention.unlisted > 0
      ? t(`More than ${who} are failing`, `超过 ${who}正在失败`)
      : t(`${who} ${failures.length === 1 ? "is" : "are"} failing`, `${who}正在失败`);
  }
  if (faults.length > 0 || health.attention.unlisted > 0) return t("Something needs attention", "有问题需要处理");
  const isIdle = health.pools.length + health.attention.running + health.attention.waiting === 0;
  return isIdle ? t("No jobs yet", "还没有作业") : t("Nothing is failing", "没有作业失败");
}

function FailureRow({ latest, count = 1, recent = [], recovered }: Failure): ReactNode {
  const { group, job, task, finishedAt } = latest;
  const { error, finishedAt: failedAt } = finishedAt
    ? latest
    : (latest.attempts.findLast((each) => each.error) ?? latest);
  const state = finishedAt ? stateName(latest.state) : t("Retrying", "重试中");
  return (
    <li className={recovered ? "idle" : "bad"}>
      {job === null ? (
        <a href={href(["runs"], { group, task, state: finishedAt ? FAILURES : "pending,running" })}>
          <JobName group={group} name={task} />
        </a>
      ) : (
        <JobLink group={group} name={job} />
      )}
      <a className="reason" href={runHref(latest)}>
        {error?.message || remarkOn(latest) || state}
      </a>
      <span className="faint">
        {job === null && t("One-off · ", "一次性 · ")}
        {recovered ? t("Recovered", "已恢复") : state} · {count > 1 && `${number(count)}× · `}
        <Time at={failedAt} />
      </span>
      {recent.length > 0 && <Pins runs={recent} />}
    </li>
  );
}

function Rows({ failures, faults }: { failures: Failure[]; faults: Fault[] }): ReactNode {
  return (
    <ul className="attention">
      {faults.map(({ subject, what, address, at, isPast }, i) => (
        <li key={i} className={isPast ? "idle" : "warn"}>
          <a className="name" href={address}>
            {subject}
          </a>
          <span className="what">
            {what} <span className="faint">{at && <Time at={at} />}</span>
          </span>
        </li>
      ))}
      {failures.map((each) => (
        <FailureRow key={each.latest.id} {...each} />
      ))}
    </ul>
  );
}

export function Attention({ health, isCurrent }: { health: Health; isCurrent: boolean }): ReactNode {
  const { failing, moreFailing, unlisted } = health.attention;
  const present = presentTrouble(health);
  const past = {
    failures: failing.filter((each) => each.recovered),
    faults: faultsOf(health).filter((each) => each.isPast),
  };
  const all = (
    <a href={href(["runs"], { state: FAILURES })}>
      {unlisted > 0 && t(`${number(unlisted)} more are not listed. `, `另有 ${number(unlisted)} 个未列出。`)}
      {t("All failures", "全部失败")} →
    </a>
  );
  return (
    <>
      <Section title={t("Needs attention", "需要关注")} aside={all}>
        {present.failures.length + present.faults.length > 0 ? (
          <Rows {...present} />
        ) : (
          unlisted === 0 && (
            <Empty>
              {isCurrent ? t("Nothing needs attention.", "没有需要关注的问题。") : t("Not known.", "未知。")}
            </Empty>
          )
        )}
      </Section>
      {past.failures.length + past.faults.length > 0 && (
        <Section
          title={t("Earlier", "此前")}
          aside={moreFailing && <span className="faint">{t("Only the latest", "仅显示最近的")}</span>}
        >
          <Rows {...past} />
        </Section>
      )}
    </>
  );
}

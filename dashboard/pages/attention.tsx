/** What is wrong, with the reason beside it. */
import type { ReactNode } from "react";
import type { Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { href, jobHref, runHref } from "../app/route.js";
import { counted, jobLabel, number, remarkOn, stateName, t, toneOf } from "../app/words.js";
import { Empty, Section } from "../ui/page.js";
import { Pins, Subject, Time } from "../ui/values.js";

type Report = Output<"stats.attention">;
type Failing = Report["failing"][number];
type Fault = { subject: string; what: string; address: string };

export const FAILURES = "failed,timed-out,lost";

const QUIET_TROUBLE = ["misfired", "no-executor", "slow", "overdue"];
const ALERTS_LISTED = 10;

export function hasRecovered({ latest, recent }: Failing): boolean {
  const last = recent.find((run) => run.state === "succeeded" || toneOf(run.state) === "bad");
  return last?.state === "succeeded" && last.finishedAt! >= latest.finishedAt!;
}

/** Trouble that is not a failed run. */
export function useFaults(broken: Report["broken"] = [], pools: Output<"stats.pools"> = []): Fault[] {
  const executors = useRead("executors.list", {}).data;
  const nodes = useRead("nodes.list", {}).data;
  const alerts = useRead("alerts.list", { limit: 100 }).data?.items ?? [];
  const unserved = pools.filter(({ pool }) => executors?.every((each) => each.pool !== pool || each.state !== "ready"));
  const allStandby = nodes?.every((node) => node.state !== "active");
  return [
    ...(allStandby
      ? [
          {
            subject: t("Nodes", "节点"),
            what: t("No node is active, so nothing fires.", "没有活跃节点，不会有任何触发。"),
            address: "#/nodes",
          },
        ]
      : []),
    ...(nodes ?? [])
      .filter((node) => node.state === "silent")
      .map((node) => ({
        subject: node.label,
        what: t("This node has gone silent.", "该节点已失联。"),
        address: "#/nodes",
      })),
    ...unserved.map(({ pool, jobs }) => ({
      subject: pool,
      what: t(
        `No executor is ready in this pool, which has ${counted(jobs, "job", "")}.`,
        `该池有 ${jobs} 个作业，但没有就绪的执行器。`,
      ),
      address: href(["jobs"], { pool }),
    })),
    ...(executors ?? [])
      .filter((each) => each.state === "unreachable")
      .map((each) => ({ subject: each.label, what: each.error ?? stateName(each.state), address: "#/executors" })),
    // The other alerts are about runs, or pools, that are listed already.
    ...alerts
      .filter(
        ({ kind, pool }) =>
          QUIET_TROUBLE.includes(kind) && !(kind === "no-executor" && unserved.some((each) => each.pool === pool)),
      )
      .slice(0, ALERTS_LISTED)
      .map(({ group, job, task, message }) => ({
        subject: jobLabel({ group, name: job ?? task }),
        what: message,
        address: job === null ? "#/alerts" : jobHref({ group, name: job }),
      })),
    ...broken.map((each) => ({
      subject: jobLabel(each),
      what: t(`Its trigger ${each.trigger} is broken: `, `触发器 ${each.trigger} 已损坏：`) + each.error,
      address: jobHref(each),
    })),
  ];
}

function FailingJob({ failing }: { failing: Failing }): ReactNode {
  const { latest, count, recent } = failing;
  const recovered = hasRecovered(failing);
  return (
    <li className={recovered ? "idle" : "bad"}>
      <Subject {...latest} />
      <a className="reason" href={runHref(latest)}>
        {latest.error?.message || remarkOn(latest) || stateName(latest.state)}
      </a>
      <span className="faint">
        {recovered ? t("Recovered", "已恢复") : stateName(latest.state)} · {count > 1 && `${number(count)}× · `}
        <Time at={latest.finishedAt} />
      </span>
      {recent.length > 0 && <Pins runs={recent} />}
    </li>
  );
}

export function Attention({ failing, moreFailing, faults }: Report & { faults: Fault[] }): ReactNode {
  const row = (each: Failing): ReactNode => <FailingJob key={each.latest.id} failing={each} />;
  const all = (
    <a href={href(["runs"], { state: FAILURES })}>
      {moreFailing ? t("There are more: all failures", "还有更多：全部失败") : t("All failures", "全部失败")} →
    </a>
  );
  return (
    <Section title={t("Needs attention", "需要关注")} aside={all}>
      {failing.length + faults.length === 0 ? (
        <Empty>{t("No run has failed in this time.", "这段时间内没有失败的运行。")}</Empty>
      ) : (
        <ul className="attention">
          {failing.filter((each) => !hasRecovered(each)).map(row)}
          {faults.map(({ subject, what, address }, i) => (
            <li key={i} className="warn">
              <a className="name" href={address}>
                {subject}
              </a>
              <span className="what">{what}</span>
            </li>
          ))}
          {failing.filter(hasRecovered).map(row)}
        </ul>
      )}
    </Section>
  );
}

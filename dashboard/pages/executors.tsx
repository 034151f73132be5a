import type { ReactNode } from "react";
import type { Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { href, useRoute } from "../app/route.js";
import { counted, t } from "../app/words.js";
import { PoolFilter } from "../ui/filters.js";
import { Empty, Loaded, Notice, Page, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Meter, NOTHING, State } from "../ui/values.js";
import { Losses } from "./losses.js";

type Executor = Output<"executors.list">[number];

function load({ load: value, concurrency }: Executor): ReactNode {
  return (
    <>
      <Meter value={value} of={concurrency} label={t("Load", "负载")} /> {value} / {concurrency}
    </>
  );
}

function Pool({ name, jobs, members }: { name: string | null; jobs: number; members: Executor[] }): ReactNode {
  const tasks = ({ error, tasks: names }: Executor): ReactNode => (
    <>
      {error && <div className="bad toned">{error}</div>}
      <span className="faint" title={names.join("\n")}>
        {names.join(", ")}
      </span>
    </>
  );
  return (
    <Section
      title={name ?? t("Pool unknown", "未知的池")}
      aside={name && <a href={href(["jobs"], { pool: name })}>{counted(jobs, "job", "个作业")} →</a>}
    >
      {members.length === 0 ? (
        <Notice tone="warn">
          <p>
            {t(
              "No executor is connected, so its jobs cannot run. Start one with ",
              "没有执行器连接，它的作业无法运行。启动方式：",
            )}
            <code>carillon executor</code>
          </p>
        </Notice>
      ) : (
        <Table
          rows={members}
          keyOf={(each) => each.id ?? each.label}
          empty={null}
          columns={[
            [
              t("Executor", "执行器"),
              (each) => (
                <span className="name" title={each.id ?? undefined}>
                  {each.label}
                </span>
              ),
              "fixed",
            ],
            [t("State", "状态"), (each) => <State of={each.state} />, "time"],
            [t("Load", "负载"), load, "fixed"],
            [t("Tasks", "任务"), tasks, "wide minor"],
            [t("Labels", "标签"), (each) => each.labels.join(", ") || NOTHING, "cut minor"],
            [t("Address", "地址"), (each) => each.address ?? NOTHING, "minor"],
            [t("Links", "连接数"), (each) => each.nodes.length, "number minor"],
          ]}
        />
      )}
    </Section>
  );
}

export function Executors(): ReactNode {
  const { pool } = useRoute().params;
  const wanted = useRead("stats.pools", {}, "slow").data ?? [];
  const pools = (executors: Executor[]): ReactNode => {
    const names = [...new Set([...executors, ...wanted].map((each) => each.pool))].filter(
      (name) => !pool || name === pool,
    );
    if (names.length === 0) return <Empty>{t("No executor is connected.", "没有已连接的执行器。")}</Empty>;
    return names.map((name) => (
      <Pool
        key={name}
        name={name}
        jobs={wanted.find((each) => each.pool === name)?.jobs ?? 0}
        members={executors.filter((each) => each.pool === name)}
      />
    ));
  };
  return (
    <Page
      title={t("Executors", "执行器")}
      lead={t("The processes that run tasks, by pool.", "运行任务的进程，按池分组。")}
      actions={<PoolFilter />}
    >
      <Loaded query={useRead("executors.list", {})}>{pools}</Loaded>
      <Losses kind="executor" pool={pool} />
    </Page>
  );
}

import { type ReactNode, useEffect } from "react";
import { useFreshness } from "../app/freshness.js";
import type { Output } from "../app/model.js";
import { may, queryClient, useRead } from "../app/queries.js";
import { href, useRoute } from "../app/route.js";
import { duration } from "../app/time.js";
import { counted, number, t } from "../app/words.js";
import { Chart } from "../ui/chart.js";
import { Tabs } from "../ui/filters.js";
import { Empty, Loaded, Loading, Page, Problem, Section } from "../ui/page.js";
import { Attention, headline } from "./attention.js";
import type { Health } from "./faults.js";
import { RunsTable } from "./runs-table.js";

const SPANS = new Map([
  ["1h", { minutes: 60, step: 1 }],
  ["6h", { minutes: 360, step: 5 }],
  ["24h", { minutes: 1440, step: 20 }],
]);

function Charts({ points }: { points: Output<"stats.series"> }): ReactNode {
  const times = points.map((point) => point.at);
  const total = (values: number[]): number => values.reduce((sum, value) => sum + value, 0);
  const counts = (key: "succeeded" | "failed" | "missed"): { values: number[]; summary: string } => {
    const values = points.map((point) => point[key]);
    return { values, summary: number(total(values)) };
  };
  const failed = { label: t("Failed", "失败"), tone: "bad", ...counts("failed") } as const;
  const started = total(points.map((point) => point.started));
  const worst = points.map((point) => point.maxLateness);
  const mean = total(points.map((point) => (point.meanLateness ?? 0) * point.started)) / started;
  return (
    <div className="charts">
      <Chart
        title={t("Runs", "运行")}
        times={times}
        series={[{ label: t("Succeeded", "成功"), tone: "good", ...counts("succeeded") }, failed]}
      />
      <Chart
        title={t("Failures", "失败")}
        times={times}
        series={[failed, { label: t("Missed", "未运行"), tone: "warn", ...counts("missed") }]}
      />
      <Chart
        title={t("Lateness", "延迟")}
        times={times}
        overlaid
        format={duration}
        series={[
          {
            label: t("Worst", "最大"),
            tone: "idle",
            values: worst,
            summary: started ? duration(Math.max(...worst.map(Number))) : "–",
          },
          {
            label: t("Mean", "平均"),
            tone: "accent",
            values: points.map((point) => point.meanLateness),
            summary: started ? duration(mean) : "–",
          },
        ]}
      />
    </div>
  );
}

/** There is no `health` until every part has been read, since a part that is missing would pass for one with nothing wrong. */
function useHealth(minutes: number): { health?: Health; error: Error | null } {
  const queries = {
    attention: useRead("stats.attention", { minutes }),
    pools: useRead("stats.pools", {}, "slow"),
    executors: useRead("executors.list", {}),
    nodes: useRead("nodes.list", {}),
    losses: useRead("cluster.losses", { minutes }),
    alerts: useRead("alerts.list", { limit: 100 }),
  };
  const error = Object.values(queries).find((query) => query.error)?.error ?? null;
  const parts = Object.entries(queries).map(([name, { data }]) => [name, data]);
  return { health: parts.every(([, data]) => data) ? (Object.fromEntries(parts) as Health) : undefined, error };
}

export function Overview(): ReactNode {
  const span = SPANS.get(useRoute().params.span ?? "") ?? SPANS.get("24h")!;
  const { health, error } = useHealth(span.minutes);
  const isStale = useFreshness() === "stale";
  const series = useRead("stats.series", may("stats.series") ? span : undefined, span.step > 1 ? "slow" : "usual");
  const running = useRead("runs.list", { state: ["running"], limit: 8 });
  const jobs = health?.pools.reduce((sum, pool) => sum + pool.jobs, 0);
  const unknown = (isStale || error) && t("Cannot tell what is failing", "无法确定是否有故障");

  // The charts and the count of jobs are read seldom, and must not lag behind a headline that has changed.
  const verdict = health && headline(health);
  useEffect(() => {
    for (const name of ["stats.series", "stats.pools"])
      void queryClient.refetchQueries({ queryKey: [name], type: "active" }, { cancelRefetch: false });
  }, [verdict]);

  const lead = health && (
    <span className="dotted">
      <a href="#/jobs">{counted(jobs!, "job", "个作业")}</a>
      <a href={href(["runs"], { state: "running" })}>
        {number(health.attention.running)} {t("running", "个运行中")}
      </a>
      <a href={href(["runs"], { state: "pending" })}>
        {number(health.attention.waiting)} {t("waiting to start", "个等待开始")}
      </a>
    </span>
  );
  return (
    <Page
      title={unknown || (verdict ?? t("Overview", "总览"))}
      lead={lead}
      actions={
        <Tabs
          name="span"
          choices={[
            ["24h", t("Last 24 hours", "最近 24 小时")],
            ["6h", t("6 hours", "6 小时")],
            ["1h", t("1 hour", "1 小时")],
          ]}
        />
      }
    >
      {jobs === 0 && may("jobs.put") && (
        <Empty>
          <p>{t("A job says which task to run, and when.", "作业规定在何时运行哪个任务。")}</p>
          <a className="button primary" href="#/jobs/new">
            {t("New job", "新建作业")}
          </a>
        </Empty>
      )}
      <Loaded query={series}>{(points) => <Charts points={points} />}</Loaded>
      <Problem error={isStale ? null : error} />
      {error && <i className="outdated" hidden />}
      {health ? <Attention health={health} isCurrent={!unknown} /> : !error && <Loading />}
      <Section title={t("Running now", "正在运行")} aside={<a href="#/runs">{t("All runs", "全部运行")} →</a>}>
        <Loaded query={running}>
          {({ items }) => <RunsTable runs={items} empty={t("Nothing is running.", "当前没有运行。")} />}
        </Loaded>
      </Section>
    </Page>
  );
}

import { Fragment, type ReactNode } from "react";
import type { Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { useRoute } from "../app/route.js";
import { duration } from "../app/time.js";
import { counted, number, limitText, t } from "../app/words.js";
import { Dialog, Opener } from "../ui/actions.js";
import { Chart } from "../ui/chart.js";
import { GroupFilter, PoolFilter, Tabs } from "../ui/filters.js";
import { Empty, Loaded, Notice, Page, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { JobLink, NOTHING, Time } from "../ui/values.js";

type Outlook = Output<"forecast.get">;
type Pool = Outlook["pools"][number];
type Peak = Pool["peaks"][number];

const PEAKS_SHOWN = 3;
/** A capacity further than this many peaks above the load would flatten the bars, so it gets no line. */
const CAPACITY_IN_VIEW = 4;

const named = ({ group, name }: { group: string; name: string | null }): ReactNode =>
  name === null ? t("One-off work", "一次性任务") : <JobLink group={group} name={name} />;

function remedy({ jitter }: Peak): ReactNode {
  if (!jitter) return NOTHING;
  const [jobs, peak] = [counted(jitter.jobs, "job", "个作业"), number(jitter.concurrency)];
  const advice = t(
    `A jitter of ${jitter.amount} on ${jobs} makes it ${peak}`,
    `给 ${jobs}加 ${jitter.amount} 抖动可降至 ${peak}`,
  );
  const unnamed = number(jitter.jobs - jitter.names.length);
  const names = (onClose: () => void): ReactNode => (
    <Dialog title={advice} onClose={onClose}>
      <div className="scrolled">
        <ul className="names">
          {jitter.names.map((job, i) => (
            <li key={i}>{named(job)}</li>
          ))}
        </ul>
      </div>
      {jitter.jobs > jitter.names.length && (
        <p>
          {t(`And ${unnamed} more. Filter by group to see others.`, `另有 ${unnamed} 个。按分组筛选可查看其他作业。`)}
        </p>
      )}
    </Dialog>
  );
  return (
    <>
      {advice}{" "}
      <Opener needs="forecast.get" look="quiet" dialog={names}>
        {t("Which jobs", "哪些作业")}
      </Opener>
    </>
  );
}

function PoolOutlook({ pool, capacity, fires, peak, overCapacityFor, durations, buckets, peaks }: Pool): ReactNode {
  const times = buckets.map((bucket) => bucket.at);
  const load = buckets.map((bucket) => bucket.peak);
  const over = load.map((value) => Math.max(0, value - capacity));
  const makers = ({ main }: Peak): ReactNode =>
    main.map((job, i) => (
      <Fragment key={i}>
        {i > 0 && ", "}
        {named(job)}
      </Fragment>
    ));
  const guessed = durations.assumed + durations.pool;
  const caveat =
    guessed > 0 && t(`Durations are estimated for ${counted(guessed, "job", "")}`, `${guessed} 个作业的耗时为估计值`);
  return (
    <Section title={pool} aside={<span className="faint">{caveat}</span>}>
      {overCapacityFor > 0 && (
        <Notice tone="warn">
          {capacity === 0
            ? t("No executor is ready in this pool.", "该池中没有就绪的执行器。")
            : t(
                `For ${duration(overCapacityFor)} in all, more is due than it can run at once.`,
                `累计有 ${duration(overCapacityFor)}的负载超过容量。`,
              )}
        </Notice>
      )}
      <div className="charts">
        <Chart
          title={t("Runs at once", "并发运行数")}
          times={times}
          limit={{ label: t("Capacity", "容量"), value: capacity, drawn: capacity <= peak * CAPACITY_IN_VIEW }}
          series={[
            {
              label: t("Peak", "峰值"),
              tone: "good",
              values: load.map((value) => Math.min(value, capacity)),
              summary: number(peak),
            },
            { label: t("Over capacity", "超出容量"), tone: "bad", values: over, summary: number(Math.max(...over)) },
          ]}
        />
        <Chart
          title={t("Fires", "触发次数")}
          times={times}
          series={[
            {
              label: t("Fires", "触发"),
              tone: "accent",
              values: buckets.map((bucket) => bucket.fires),
              summary: number(fires),
            },
          ]}
        />
      </div>
      {peak > 1 && (
        <Table
          rows={peaks.slice(0, PEAKS_SHOWN)}
          keyOf={(row) => row.at}
          empty={t("The load is even.", "负载平稳。")}
          columns={[
            [t("Peak at", "峰值时间"), (row) => <Time at={row.at} exact />],
            [t("At once", "并发数"), (row) => number(row.concurrency), "number"],
            [t("Mainly", "主要来自"), makers, "cut minor"],
            [t("To flatten it", "削峰建议"), remedy, "wrap"],
          ]}
        />
      )}
    </Section>
  );
}

function Pools({ pools, overrunning, overrunningTotal, limits, unreadable }: Outlook): ReactNode {
  const busy = pools.filter((pool) => pool.fires > 0).sort((a, b) => b.overCapacityFor - a.overCapacityFor);
  return (
    <>
      {unreadable > 0 && (
        <Notice tone="warn">
          {t(`Broken jobs and triggers left out: ${unreadable}`, `已略过 ${unreadable} 个损坏的作业或触发器`)}
        </Notice>
      )}
      {busy.length === 0 && <Empty>{t("Nothing is due in this time.", "这段时间内没有计划的运行。")}</Empty>}
      {overrunning.length > 0 && (
        <Section
          title={t("Jobs that will run into themselves", "会与自身重叠的作业")}
          aside={<span className="faint">{counted(overrunningTotal, "job", "个作业")}</span>}
        >
          <Table
            rows={overrunning}
            keyOf={({ group, name, trigger }) => JSON.stringify([group, name, trigger])}
            empty={null}
            columns={[
              [t("Job", "作业"), named],
              [t("Pool", "执行器池"), (row) => row.pool, "wide minor"],
              [t("Takes", "耗时"), (row) => duration(row.duration), "number"],
              [t("Between fires", "触发间隔"), (row) => duration(row.gap), "number"],
              [t("Overlap", "重叠策略"), (row) => row.overlap, "minor"],
            ]}
          />
        </Section>
      )}
      {limits.length > 0 && (
        <Section title={t("Limits that will delay runs", "会推迟运行的限流")}>
          <Table
            rows={limits}
            keyOf={(row) => `${row.label} ${limitText(row)}`}
            empty={null}
            columns={[
              [t("Limit", "限流"), (row) => row.label],
              [t("Allows", "额度"), limitText, "wide minor"],
              [t("Runs delayed", "推迟的运行"), (row) => number(row.delayed), "number"],
              [t("Longest wait", "最长等待"), (row) => duration(row.longestWait), "number"],
            ]}
          />
        </Section>
      )}
      {busy.map((pool) => (
        <PoolOutlook key={pool.pool} {...pool} />
      ))}
    </>
  );
}

export function Forecast(): ReactNode {
  const { period, pool, group } = useRoute().params;
  // It reads every trigger, so it is refreshed seldom.
  const query = useRead("forecast.get", { period, pool, group }, "rare");
  return (
    <Page
      title={t("Forecast", "预测")}
      lead={t(
        "The coming load on each pool, from the schedules and from how long runs have taken.",
        "根据计划和历史耗时，预测各执行器池的负载。",
      )}
    >
      <div className="filters">
        <GroupFilter />
        <PoolFilter />
        <Tabs
          name="period"
          choices={[
            ["1d", t("Next day", "未来一天")],
            ["7d", t("Next week", "未来一周")],
          ]}
        />
      </div>
      <Loaded query={query}>{(outlook) => <Pools {...outlook} />}</Loaded>
    </Page>
  );
}

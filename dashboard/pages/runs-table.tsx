import type { ReactNode } from "react";
import type { Run } from "../app/model.js";
import { runHref } from "../app/route.js";
import { originName, remarkOn, t } from "../app/words.js";
import { type Column, Table } from "../ui/table.js";
import { Elapsed, JobName, Meter, NOTHING, State, Time } from "../ui/values.js";

function note(run: Run): ReactNode {
  const { error, progress, state } = run;
  if (state === "running" && progress && !run.stopping) {
    return (
      <>
        <Meter value={progress.fraction} of={1} label={t("Progress", "进度")} /> {progress.message}
      </>
    );
  }
  const text = (state !== "cancelled" && error?.message) || remarkOn(run);
  return (
    <span className={error ? "reason" : "faint"} title={text}>
      {text}
    </span>
  );
}

interface Props {
  runs: Run[];
  empty: string;
  ofOneJob?: boolean;
  first?: Column<Run>;
  /** The time that a filter bounds, which the last column then gives in full. */
  time?: "scheduled" | "finished";
}

export function RunsTable({ runs, empty, ofOneJob, first, time }: Props): ReactNode {
  const link = (run: Run): ReactNode => (
    <a href={runHref(run)}>
      {ofOneJob ? <Time at={run.scheduledAt} exact /> : <JobName group={run.group} name={run.job ?? run.task} />}
    </a>
  );
  // A job's page has room for only one of the two columns.
  const hostsDiffer = new Set(runs.flatMap((run) => run.host ?? [])).size > 1;
  return (
    <Table
      rows={runs}
      keyOf={(run) => run.id}
      empty={empty}
      columns={[
        first ?? false,
        [ofOneJob ? t("Scheduled", "计划时间") : t("Run of", "作业"), link],
        [t("State", "状态"), (run) => <State of={run.state} />],
        ["", note, "wide minor"],
        (!ofOneJob || hostsDiffer) && [t("Host", "主机"), (run) => run.host ?? NOTHING, "cut minor"],
        (!ofOneJob || !hostsDiffer) && [
          t("Origin", "来源"),
          (run) => <span className="faint">{originName(run.origin)}</span>,
          "minor",
        ],
        [t("Attempts", "尝试"), (run) => run.attempt || NOTHING, "number minor"],
        [
          t("Took", "耗时"),
          (run) => (
            <Elapsed from={run.attempts.at(-1)?.startedAt ?? null} to={run.attempts.at(-1)?.finishedAt ?? null} />
          ),
          "number",
        ],
        time === "finished"
          ? [t("Finished", "结束时间"), (run) => <Time at={run.finishedAt} exact />, "time"]
          : !ofOneJob && [
              t("Scheduled", "计划时间"),
              (run) => <Time at={run.scheduledAt} exact={time !== undefined} />,
              "time",
            ],
      ]}
    />
  );
}

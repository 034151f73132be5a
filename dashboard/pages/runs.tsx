import { type ReactNode, useState } from "react";
import { call } from "../app/api.js";
import { type Input, MODEL, type Run, type RunState } from "../app/model.js";
import { may, useRead } from "../app/queries.js";
import { refine, useRoute } from "../app/route.js";
import { counted, isOpen, runLabel, stateName, t } from "../app/words.js";
import { Action } from "../ui/actions.js";
import { Instant } from "../ui/fields.js";
import { Filter, GroupFilter, PoolFilter, Tabs } from "../ui/filters.js";
import { Loaded, Page } from "../ui/page.js";
import { type Column, PAGE_SIZE, Pager } from "../ui/table.js";
import { announce } from "../ui/toast.js";
import { FAILURES } from "./attention.js";
import { RunsTable } from "./runs-table.js";

type Selection = Input<"runs.retryMany">;

/** The scheduler takes a filter a page at a time. */
async function applyTo(selection: Selection, verb: "retry" | "cancel"): Promise<void> {
  const done = (count: number): string =>
    (verb === "retry" ? t("Retried ", "已重试 ") : t("Cancelled ", "已取消 ")) + counted(count, "run", "个运行");
  let count = 0;
  let cursor: string | undefined;
  do {
    const outcome = await call(`runs.${verb}Many`, { ...selection, cursor });
    count += outcome.changed.length;
    cursor = outcome.cursor ?? undefined;
    announce(done(count) + (cursor ? "…" : ""));
  } while (cursor);
}

function Bulk({
  chosen,
  filter,
  onDone,
}: {
  chosen: Run[];
  filter: NonNullable<Selection["filter"]>;
  onDone: () => void;
}): ReactNode {
  if (chosen.length > 0) {
    const button = (verb: "retry" | "cancel", label: string, runs: Run[]): ReactNode =>
      runs.length > 0 && (
        <Action needs="runs.retryMany" run={() => applyTo({ ids: runs.map((run) => run.id) }, verb).then(onDone)}>
          {label + counted(runs.length, "run", "个运行")}
        </Action>
      );
    return (
      <>
        {button("cancel", t("Cancel ", "取消 "), chosen.filter(isOpen))}
        {button(
          "retry",
          t("Retry ", "重试 "),
          chosen.filter((run) => !isOpen(run)),
        )}
      </>
    );
  }
  // A whole filter must name its states, so that one click never takes in everything.
  const { state: states = [] } = filter;
  const names = states.map(stateName).join(t(", ", "、"));
  const question = t(
    `This applies to every run that fits the filters, on all pages: ${names}.`,
    `这将作用于所有页面中符合筛选条件的每个运行：${names}。`,
  );
  const open = states.some((state) => isOpen({ state }));
  return (
    states.length > 0 && (
      <Action needs="runs.retryMany" confirm={question} run={() => applyTo({ filter }, open ? "cancel" : "retry")}>
        {open ? t("Cancel all that fit", "取消全部符合项") : t("Retry all that fit", "重试全部符合项")}
      </Action>
    )
  );
}

export function Runs(): ReactNode {
  const { state, job, group, pool, from, to, cursor } = useRoute().params;
  const states = state?.split(",").filter((each): each is RunState => MODEL.RUN_STATES.includes(each as RunState));
  const filter = { state: states?.length ? states : undefined, job, group, pool, from, to };
  const list = useRead("runs.list", { ...filter, cursor, limit: PAGE_SIZE });
  const known = useRead("jobs.list", job ? { search: job, group, limit: 20 } : { group, limit: 20 }, "never").data
    ?.items;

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
  return (
    <Page
      title={t("Runs", "运行")}
      actions={runs.length > 0 && <Bulk chosen={chosen} filter={filter} onDone={() => setIds([])} />}
    >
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
        <Filter name="job" label={t("Job", "作业")} suggestions={known?.map((each) => each.name)} />
        <PoolFilter />
        <Instant label={t("From", "从")} value={from} onChange={(time) => refine({ from: time })} />
        <Instant label={t("To", "到")} value={to} onChange={(time) => refine({ to: time })} />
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

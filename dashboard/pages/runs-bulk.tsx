/** Retrying and cancelling many runs. An action on a filter first finds its runs, and then changes those and no others. */
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { call } from "../app/api.js";
import type { Input, Run, RunState } from "../app/model.js";
import { shownZone, stamp } from "../app/time.js";
import { counted, isOpen, number, stateName, t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { Facts, Notice, Problem } from "../ui/page.js";
import { announce } from "../ui/toast.js";

export type RunFilter = NonNullable<Input<"runs.retryMany">["filter"]>;
type Verb = "retry" | "cancel";

/** Each call is one transaction, which must not hold up fires for long. */
const IDS_PER_CALL = 200;

const countedRuns = (count: number): string => counted(count, "run", "个运行");
const labelOf = (verb: Verb, count: number): string =>
  (verb === "retry" ? t("Retry ", "重试 ") : t("Cancel ", "取消 ")) + countedRuns(count);

async function applyTo(verb: Verb, ids: string[], state: RunState[]): Promise<void> {
  const done = verb === "retry" ? t("Retried ", "已重试 ") : t("Cancelled ", "已取消 ");
  let count = 0;
  for (let i = 0; i < ids.length; i += IDS_PER_CALL) {
    count += (await call(`runs.${verb}Many`, { ids: ids.slice(i, i + IDS_PER_CALL), state })).changed.length;
    announce(`${done}${countedRuns(count)}…`);
  }
  const rest = number(ids.length - count);
  const passedOver = t(`; it no longer applied to ${rest}`, `；另有 ${rest} 个已不适用`);
  announce(done + countedRuns(count) + (count < ids.length ? passedOver : ""));
}

export function BulkOnChosen({ chosen, onDone }: { chosen: Run[]; onDone: () => void }): ReactNode {
  return (["cancel", "retry"] as const).map((verb) => {
    const runs = chosen.filter((run) => isOpen(run) === (verb === "cancel"));
    const [ids, states] = [runs.map((run) => run.id), [...new Set(runs.map((run) => run.state))]];
    return (
      runs.length > 0 && (
        <Action key={verb} needs="runs.retryMany" run={() => applyTo(verb, ids, states).then(onDone)}>
          {labelOf(verb, runs.length)}
        </Action>
      )
    );
  });
}

/** The ids that the action would apply to. They are found once, so that the count stays what the reader was shown. */
function useAffected(verb: Verb, filter: RunFilter): { ids?: string[]; soFar: number; error: Error | null } {
  const [soFar, setSoFar] = useState(0);
  const { data, error } = useQuery({
    queryKey: ["affected runs", useId()],
    async queryFn({ signal }) {
      const ids = new Set<string>();
      let cursor: string | undefined;
      do {
        const page = await call(`runs.${verb}Many`, { filter, cursor, dryRun: true }, signal);
        for (const id of page.changed) ids.add(id);
        setSoFar(ids.size);
        cursor = page.cursor ?? undefined;
      } while (cursor);
      return [...ids];
    },
    staleTime: "static",
    gcTime: 0,
  });
  return { ids: data, soFar, error };
}

function FilterFacts({ state, group, job, task, pool, from, to, by }: RunFilter): ReactNode {
  const bound = (time: unknown, open: string): string => (typeof time === "string" ? stamp(time) : open);
  const range = `${bound(from, t("any time", "不限"))} – ${bound(to, t("any time", "不限"))} (${shownZone()})`;
  const time = by === "finished" ? t("Finished", "结束时间") : t("Scheduled", "计划时间");
  return (
    <Facts
      of={[
        [t("State", "状态"), state!.map(stateName).join(t(", ", "、"))],
        [t("Group", "分组"), group],
        [t("Job", "作业"), job ?? t("Any, and one-off work", "不限，含一次性任务")],
        [t("Task", "任务"), task],
        [t("Pool", "执行器池"), pool],
        [time, (from ?? to) ? range : t("At any time", "不限")],
      ]}
    />
  );
}

function FilterDialog(props: { title: string; verb: Verb; filter: RunFilter; onClose: () => void }): ReactNode {
  // The address can change behind an open dialog.
  const [{ title, verb, filter }] = useState(props);
  const { ids, soFar, error } = useAffected(verb, filter);
  const found = !ids
    ? t(`Counting: ${number(soFar)} so far…`, `正在统计：已有 ${number(soFar)} 个…`)
    : t(
        `This applies to ${countedRuns(ids.length)}, on all pages.`,
        `这将作用于所有页面中的 ${countedRuns(ids.length)}。`,
      );
  return (
    <Dialog
      title={title}
      verb={ids?.length ? labelOf(verb, ids.length) : undefined}
      danger
      run={() => applyTo(verb, ids ?? [], filter.state!)}
      onClose={props.onClose}
    >
      <FilterFacts {...filter} />
      {error ? <Problem error={error} /> : <Notice tone="idle">{found}</Notice>}
    </Dialog>
  );
}

/** A whole filter must name its states, so that one click never takes in everything. */
export function BulkOnFilter({ filter }: { filter: RunFilter }): ReactNode {
  if (!filter.state) return null;
  const open = filter.state.filter((state) => isOpen({ state }));
  const asked =
    open.length > 0
      ? ({
          verb: "cancel",
          title: t("Cancel all that fit", "取消全部符合项"),
          filter: { ...filter, state: open },
        } as const)
      : ({ verb: "retry", title: t("Retry all that fit", "重试全部符合项"), filter } as const);
  return (
    <Opener needs="runs.retryMany" dialog={(onClose) => <FilterDialog {...asked} onClose={onClose} />}>
      {asked.title}
    </Opener>
  );
}

/** A run's steps as a tree. A branch is read only while it is open, as one step may have very many children. */
import { type ReactNode, useState } from "react";
import type { Input, Output, Run } from "../app/model.js";
import { preferences } from "../app/preferences.js";
import { useRead } from "../app/queries.js";
import { runHref } from "../app/route.js";
import { isOpen, number, t } from "../app/words.js";
import { Empty, Problem, Section } from "../ui/page.js";
import { Elapsed, Meter, State, Time } from "../ui/values.js";

type Step = Output<"runs.steps">[number];
type Filter = Input<"runs.children">["only"];

const CHILDREN_PER_PAGE = 10;

interface BranchProps {
  label: string;
  line: ReactNode;
  startsOpen?: boolean;
  /** Left out for a leaf. */
  children?: ReactNode;
}

function Branch({ label, line, startsOpen = false, children }: BranchProps): ReactNode {
  const [isShown, setShown] = useState(startsOpen);
  return (
    <li>
      <div className="line">
        {children ? (
          <button className="quiet" aria-expanded={isShown} aria-label={label} onClick={() => setShown(!isShown)}>
            {isShown ? "▾" : "▸"}
          </button>
        ) : (
          <span />
        )}
        {line}
      </div>
      {isShown && children}
    </li>
  );
}

function Value({ of }: { of: unknown }): ReactNode {
  const text = preferences.value.payloads === "hidden" ? undefined : JSON.stringify(of);
  return <code title={text}>{text}</code>;
}

function noteOnStep({ kind, state, finishedAt, value, valueSize, children }: Step): ReactNode {
  if (children) {
    const { task, total, ended, failed } = children;
    return (
      <>
        {state === "waiting" && <Meter value={ended} of={total} label={t("Children", "子运行")} />} {number(ended)} /{" "}
        {number(total)} <code>{task}</code>
        {failed > 0 && t(`, ${number(failed)} with no result`, `，${number(failed)} 个没有结果`)}
      </>
    );
  }
  if (kind === "sleep") return state === "waiting" && <Time at={finishedAt} />;
  if (value !== undefined || !valueSize) return <Value of={value} />;
  return t(`A value of ${number(valueSize)} characters`, `值有 ${number(valueSize)} 个字符`);
}

function noteOnChild({ error, progress, state, result }: Run): ReactNode {
  if (state === "running" && progress) {
    return (
      <>
        <Meter value={progress.fraction} of={1} label={t("Progress", "进度")} /> {progress.message}
      </>
    );
  }
  if (!error || state === "cancelled") return <Value of={result} />;
  return (
    <span className="reason" title={error.message}>
      {error.message}
    </span>
  );
}

function Child({ index, id, run }: Output<"runs.children">["items"][number]): ReactNode {
  if (!run) {
    const gone = <span className="faint">{t(`#${index} is no longer in history`, `#${index} 已不在历史记录中`)}</span>;
    return <Branch label={id} line={gone} />;
  }
  const line = (
    <>
      <a href={runHref(run)}>
        {run.task} <span className="faint">#{index}</span>
      </a>
      <State of={run.state} />
      <span className="remark">{noteOnChild(run)}</span>
      <span className="took">
        <Elapsed from={run.startedAt} to={run.finishedAt} />
      </span>
    </>
  );
  return (
    <Branch label={`${run.task} #${index}`} line={line}>
      {run.hasSteps && <Steps run={run} />}
    </Branch>
  );
}

function Children({ run, step: { name, kind, children } }: { run: Run; step: Step }): ReactNode {
  const isPaged = children!.total > CHILDREN_PER_PAGE;
  const [{ only, cursor }, setPage] = useState<{ only?: Filter; cursor?: string }>(
    isPaged && children!.failed > 0 ? { only: "failed" } : {},
  );
  const { data, error } = useRead("runs.children", { id: run.id, step: name, only, cursor, limit: CHILDREN_PER_PAGE });
  const filters: [Filter, string][] = [
    [undefined, t("All", "全部")],
    ["unfinished", t("Unfinished", "未结束")],
    ["failed", t("With no result", "没有结果")],
  ];
  return (
    <ul>
      <Problem error={error} />
      {data?.items.map((child) => (
        <Child key={child.index} {...child} />
      ))}
      {isPaged && (
        <li className="pages">
          {filters.slice(0, kind === "call" ? undefined : 1).map(([filter, label]) => (
            <button
              key={label}
              className="quiet"
              aria-pressed={filter === only}
              onClick={() => setPage({ only: filter })}
            >
              {label}
            </button>
          ))}
          <button className="quiet" disabled={!data?.cursor} onClick={() => setPage({ only, cursor: data!.cursor! })}>
            {t("Next page", "下一页")} →
          </button>
        </li>
      )}
    </ul>
  );
}

function Steps({ run }: { run: Run }): ReactNode {
  const { data: steps, error } = useRead("runs.steps", { id: run.id }, isOpen(run) ? "fast" : "usual");
  if (steps?.length === 0) return <Empty>{t("No step has been stored.", "尚未保存任何步骤。")}</Empty>;
  // Only one opens by itself, since each that is open is read again and again.
  const troubled = steps?.find(({ children, state }) => children && state !== "succeeded");
  const lineOf = (step: Step): ReactNode => (
    <>
      <span title={step.name}>
        <b>{step.name}</b> <code className="faint">{step.kind}</code>
      </span>
      <State of={step.state} />
      <span className="remark">{noteOnStep(step)}</span>
      <span className="took">
        <Elapsed
          from={step.state === "abandoned" ? null : step.startedAt}
          to={step.state === "waiting" ? null : step.finishedAt}
        />
      </span>
    </>
  );
  return (
    <ul>
      <Problem error={error} />
      {steps?.map((step) => (
        <Branch key={step.name} label={step.name} line={lineOf(step)} startsOpen={step === troubled}>
          {step.children && step.children.total > 0 && <Children run={run} step={step} />}
        </Branch>
      ))}
    </ul>
  );
}

export function RunSteps({ run }: { run: Run }): ReactNode {
  return (
    <Section title={t("Steps", "步骤")}>
      <div className="steps">
        <Steps key={run.id} run={run} />
      </div>
    </Section>
  );
}

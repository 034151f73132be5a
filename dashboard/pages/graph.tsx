import type { ReactNode } from "react";
import type { JobKey, Output, RunMark } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { href, refine, runHref, useRoute } from "../app/route.js";
import { stamp } from "../app/time.js";
import { isOpen, t, toneOf } from "../app/words.js";
import { Select } from "../ui/fields.js";
import { Section } from "../ui/page.js";
import { Elapsed, JobName, State } from "../ui/values.js";

type Step = Output<"jobs.graph">["steps"][number];

const BOX = { width: 176, height: 54 };
const PITCH = { x: 224, y: 66 };

/** Each step stands to the right of all that it waits for. The scheduler refuses cycles, so this ends. */
function place(steps: Step[]): { x: number; y: number }[] {
  const depths: number[] = [];
  const depthOf = (i: number): number => (depths[i] ??= 1 + Math.max(-1, ...steps[i]!.after.map(depthOf)));
  const columns: number[][] = [];
  steps.forEach((_, i) => (columns[depthOf(i)] ??= []).push(i));
  const tallest = Math.max(...columns.map((column) => column.length));
  const places: { x: number; y: number }[] = [];
  const pull = (i: number): number =>
    steps[i]!.after.reduce((sum, each) => sum + places[each]!.y, 0) / (steps[i]!.after.length || 1);
  columns.forEach((column, depth) => {
    // By name first, so that the picture is the same from whichever step it is opened.
    column.sort((a, b) => pull(a) - pull(b) || steps[a]!.name.localeCompare(steps[b]!.name));
    column.forEach(
      (i, row) => (places[i] = { x: depth * PITCH.x, y: (row + (tallest - column.length) / 2) * PITCH.y }),
    );
  });
  return places;
}

/** Of several runs for one instant, the one that holds the rest up. */
function telling({ runs }: Step): RunMark | undefined {
  const isPart = runs.some((run) => run.id.includes("."));
  return runs.find(isOpen) ?? runs.find((run) => (run.state === "succeeded") !== isPart) ?? runs[0];
}

export function Graph({ job }: { job: JobKey }): ReactNode {
  const { instant } = useRoute().params;
  const graph = useRead("jobs.graph", { ...job, at: instant }).data;
  if (!graph || graph.steps.length < 2) return null;
  const { steps, instants, at, cut } = graph;
  const places = place(steps);
  const size = {
    width: Math.max(...places.map(({ x }) => x)) + BOX.width,
    height: Math.max(...places.map(({ y }) => y)) + BOX.height,
  };
  const edge = (from: number, to: number): ReactNode => {
    const [x1, y1] = [places[from]!.x + BOX.width, places[from]!.y + BOX.height / 2];
    const [x2, y2] = [places[to]!.x, places[to]!.y + BOX.height / 2];
    const bend = (x1 + x2) / 2;
    return (
      <path key={`${from} ${to}`} d={`M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2 - 6} ${y2}H${x2}m-5 -4l5 4l-5 4`} />
    );
  };
  const box = (step: Step, i: number): ReactNode => {
    const run = telling(step);
    const { x: left, y: top } = places[i]!;
    return (
      <div
        key={i}
        className={`step ${run ? toneOf(run.state) : "idle"}`}
        aria-current={i === 0}
        style={{ left, top, ...BOX }}
      >
        <a href={href(["jobs", step.group, step.name], { instant })}>
          <JobName group={step.group === job.group ? "default" : step.group} name={step.name} />
        </a>
        {run ? (
          <a href={runHref(run)}>
            <State of={run.state} />
            <span className="faint">
              <Elapsed from={run.startedAt} to={run.finishedAt} />
            </span>
          </a>
        ) : (
          <span className="faint">{t("Has not fired", "尚未触发")}</span>
        )}
      </div>
    );
  };
  const offered = [...new Set([instant ?? [], instants].flat())].map((time): [string, string] => [time, stamp(time)]);
  const latest = t("Latest", "最新") + (at && !instant ? ` · ${stamp(at)}` : "");
  const picker = (
    <Select
      label={t("Instant", "时刻")}
      value={instant}
      options={Object.fromEntries([["", latest], ...offered])}
      onChange={(time) => refine({ instant: time })}
    />
  );
  return (
    <Section title={t("Dependencies", "依赖关系")} aside={picker}>
      <div className="graph">
        <div style={size}>
          <svg {...size} aria-hidden>
            {steps.flatMap((step, to) => step.after.map((from) => edge(from, to)))}
          </svg>
          {steps.map(box)}
        </div>
      </div>
      {cut && <p className="faint">{t("Only the nearest steps are drawn.", "仅显示最近的步骤。")}</p>}
    </Section>
  );
}

/** Small values, shown the same way everywhere. */
import type { ReactNode } from "react";
import type { JobKey, RunMark } from "../app/model.js";
import { prefer, preferences } from "../app/preferences.js";
import { jobHref, runHref } from "../app/route.js";
import { useStore } from "../app/store.js";
import { duration, elapsed, relative, stamp, tick } from "../app/time.js";
import { type AnyState, jobLabel, stateName, t, toneOf } from "../app/words.js";
import { Section } from "./page.js";

export const NOTHING = <span className="faint">–</span>;

export function State({ of }: { of: AnyState }): ReactNode {
  return <span className={`state ${toneOf(of)}`}>{stateName(of)}</span>;
}

export function Time({ at, exact }: { at: string | null | undefined; exact?: boolean }): ReactNode {
  useStore(tick);
  if (!at) return NOTHING;
  return (
    <time dateTime={at} title={`${at}\n${new Date(at).toString()}\n${relative(at)}`}>
      {preferences.value.times === "relative" && !exact ? relative(at) : stamp(at)}
    </time>
  );
}

/** It counts on while there is no end. */
export function Elapsed({ from, to }: { from: string | null; to: string | null }): ReactNode {
  useStore(tick);
  return from ? duration(elapsed(from, to)) : NOTHING;
}

export function JobName({ group, name }: JobKey): ReactNode {
  return (
    <span className="name" title={jobLabel({ group, name })}>
      {group !== "default" && <span className="faint">{group}/</span>}
      {name}
    </span>
  );
}

export function JobLink({ group, name }: JobKey): ReactNode {
  return (
    <a href={jobHref({ group, name })}>
      <JobName group={group} name={name} />
    </a>
  );
}

/** What a run or alert is about: its job, or the task of one-off work. */
export function Subject({ group, job, task }: { group: string; job: string | null; task: string }): ReactNode {
  return job === null ? <JobName group={group} name={task} /> : <JobLink group={group} name={job} />;
}

export const markTitle = (run: RunMark): string => `${stateName(run.state)} · ${stamp(run.scheduledAt)}`;

export const PINS = 20;

/** Recent runs, oldest first, like the pins on a carillon's drum. Trouble stands taller, so colour is not the only sign. */
export function Pins({ runs = [] }: { runs: RunMark[] | undefined }): ReactNode {
  const slots = Array.from({ length: PINS }, (_, i) => runs[PINS - 1 - i]);
  const latest = runs.slice(0, 3).map((run) => stateName(run.state));
  return (
    <span className="pins" role="img" aria-label={latest.join(", ") || t("No runs", "暂无运行")}>
      {slots.map((run, i) =>
        run ? (
          <a key={i} className={toneOf(run.state)} href={runHref(run)} title={markTitle(run)} tabIndex={-1} />
        ) : (
          <i key={i} />
        ),
      )}
    </span>
  );
}

export function Meter({ value, of, label }: { value: number; of: number; label: string }): ReactNode {
  return <progress value={value} max={Math.max(of, 1)} aria-label={label} />;
}

/** Data and results may be private, and can be hidden for a shared screen. */
export function Payload({ title, value }: { title: string; value: unknown }): ReactNode {
  if (value === undefined) return null;
  const hidden = preferences.value.payloads === "hidden";
  const toggle = (
    <button className="quiet" onClick={() => prefer("payloads", hidden ? "shown" : "hidden")}>
      {hidden ? t("Show", "显示") : t("Hide", "隐藏")}
    </button>
  );
  return (
    <Section title={title} aside={toggle}>
      {!hidden && <pre tabIndex={0}>{JSON.stringify(value, null, 2)}</pre>}
    </Section>
  );
}

/** A run's steps, with the runs that they have made, and theirs in turn. */
import type { Run } from "../model/run.js";
import type { RunStep } from "../model/step.js";
import type { Api } from "../operations/api.js";
import { brief, type Cell, listing, table, time } from "./kit/output.js";
import { CELL_REMARK, durationOf } from "./run-format.js";

const CHILDREN_SHOWN = 5;
/** Each step or child that is opened costs a request, and a tree may have very many. */
const MOST_OPENED = 50;

function noteOnStep({ kind, state, finishedAt, value, valueSize, children }: RunStep): string {
  if (children) {
    const { task, total, ended, failed } = children;
    const count = `${ended} of ${total} ${task} ${kind === "call" ? "ended" : "scheduled"}`;
    return failed > 0 ? `${count}, ${failed} with no result` : count;
  }
  if (kind === "sleep") return state === "waiting" ? `until ${time(finishedAt)}` : "";
  return JSON.stringify(value) ?? (valueSize ? `a value of ${valueSize} characters` : "");
}

function noteOnChild(run: Run | null): string {
  if (!run) return "no longer in history";
  const { error, progress, result, state } = run;
  if (state === "running" && progress) return `${Math.round(progress.fraction * 100)}% ${progress.message ?? ""}`;
  return error?.message ?? JSON.stringify(result) ?? "";
}

export function listChildren(children: { index: number; id: string; run: Run | null }[]): Promise<string> {
  return listing(children, "No children.", {
    INDEX: ({ index }) => index,
    ID: ({ id }) => id,
    STATE: ({ run }) => run?.state,
    TOOK: ({ run }) => run && durationOf(run),
    NOTE: ({ run }) => brief(noteOnChild(run), CELL_REMARK),
  });
}

export async function describeSteps(api: Api, id: string, steps: RunStep[]): Promise<string> {
  const rows: Cell[][] = [["STEP", "KIND", "STATE", "TOOK", "NOTE"]];
  let opened = 0;

  async function addChildren(parent: string, { name, children }: RunStep, indent: string): Promise<void> {
    const { total, ended, failed } = children!;
    // Of many, those that need attention.
    const only = total <= CHILDREN_SHOWN ? undefined : failed > 0 ? "failed" : ended < total ? "unfinished" : undefined;
    const { items } = await api.runs.children(parent, { step: name, only, limit: CHILDREN_SHOWN });
    for (const { index, id: child, run } of items) {
      const note = brief(noteOnChild(run), CELL_REMARK);
      rows.push([`${indent}[${index}] ${child}`, "", run?.state, run && durationOf(run), note]);
      if (run?.hasSteps && opened++ < MOST_OPENED) await addSteps(child, await api.runs.steps(child), `${indent}  `);
    }
    if (items.length < total) rows.push([`${indent}and ${total - items.length} more`]);
  }

  async function addSteps(run: string, own: RunStep[], indent: string): Promise<void> {
    for (const step of own) {
      const took = step.state === "succeeded" || step.state === "failed" ? durationOf(step) : undefined;
      rows.push([indent + step.name, step.kind, step.state, took, brief(noteOnStep(step), CELL_REMARK)]);
      if (step.children && opened++ < MOST_OPENED) await addChildren(run, step, `${indent}  `);
    }
  }

  await addSteps(id, steps, "");
  return table(rows);
}

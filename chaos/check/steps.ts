/** No finished step or child is repeated, and every call of a task is given what was stored before it. */
import type { Run } from "../../src/index.js";
import type { StepNote } from "../history.js";
import { type Facts, groupBy, nameOf } from "./facts.js";

/** The fence orders the calls of a task. One that was given up may still be at work after its successor has begun. */
function checkValues(facts: Facts, run: Run, notes: StepNote[]): void {
  for (const [step, own] of groupBy(notes, (note) => note.step)) {
    const resolved = own.filter(({ did }) => did === "resolve");
    if (new Set(resolved.map(({ value }) => JSON.stringify(value))).size > 1)
      facts.report("wrong", `the step ${step} of ${nameOf(run)} gave different values`);
    const storedUnder = Math.min(...resolved.map(({ fence }) => fence));
    const fences = own.filter(({ did }) => did === "work").map(({ fence }) => fence);
    if (fences.some((fence, i) => fence > storedUnder || fences.indexOf(fence) < i))
      facts.report("doubled", `the step ${step} of ${nameOf(run)} was done again after it had finished`);
  }
}

/** Each call saves its fence, and notes when that has been stored. */
function checkState(facts: Facts, run: Run, notes: StepNote[]): void {
  for (const { fence, value } of notes.filter(({ did }) => did === "read")) {
    const saved = notes.find((note) => note.did === "save" && note.fence < fence && note.fence > Number(value ?? 0));
    if (saved) facts.report("lost", `${nameOf(run)} was not given the state that it had saved under ${saved.fence}`);
  }
}

function checkChildren(facts: Facts, run: Run, children: Run[], scheduled: Run[]): void {
  const wanted = (run.data as { children: number }).children;
  const indexes = new Set(children.map((child) => child.parent!.index));
  if (indexes.size < children.length || children.length > wanted || scheduled.length > 1)
    facts.report("doubled", `${nameOf(run)} has made a run twice`);
  if (run.state !== "succeeded") return;
  if (indexes.size < wanted || scheduled.length === 0) return facts.report("lost", `${nameOf(run)} lacks a run`);
  const inOrder = children.toSorted((a, b) => a.parent!.index - b.parent!.index);
  const expected = inOrder.find(({ state }) => state !== "succeeded")?.id ?? inOrder.map(({ result }) => result);
  if (JSON.stringify(run.result) !== JSON.stringify(expected))
    facts.report("wrong", `${nameOf(run)} was not given its children's results, in order`);
}

/** Only a throw or a loss spends an attempt. */
function checkEnding(facts: Facts, run: Run, notes: StepNote[]): void {
  if (run.state === "pending" || run.state === "running")
    return facts.report("stuck", `${nameOf(run)} is still ${run.state}`);
  if (run.state === "cancelled" && !facts.wasCancelled(run))
    facts.report("wrong", `${nameOf(run)} is cancelled, but nobody asked`);
  for (const attempt of run.attempts) {
    const hasThrown = notes.some(({ did, fence }) => did === "throw" && fence === attempt.fence);
    const isAccountedFor = attempt.state === "failed" ? hasThrown : attempt === run.attempts.at(-1);
    if (!isAccountedFor && attempt.state !== "lost" && !facts.wasCutOff(attempt, run))
      facts.report("wrong", `${nameOf(run)} #${attempt.attempt} is ${attempt.state} for no reason`);
  }
}

export function checkSteps(facts: Facts): void {
  const { parents, stepNotes, runs } = facts.history;
  const notesByRun = groupBy(stepNotes, (note) => note.runId);
  const children = groupBy(runs, (run) => run.parent?.id);
  const scheduled = groupBy(runs, (run) => (run.data as { scheduledBy?: string } | undefined)?.scheduledBy);
  for (const run of parents) {
    const notes = notesByRun.get(run.id) ?? [];
    checkValues(facts, run, notes);
    checkState(facts, run, notes);
    checkChildren(facts, run, children.get(run.id) ?? [], scheduled.get(run.id) ?? []);
    checkEnding(facts, run, notes);
  }
}

/** Stands in for a node under `runTask`. Nothing waits: a sleep is over at once, and children are run on the spot. */
import { randomUUID } from "node:crypto";
import type { Result } from "../link/messages.js";
import type { Question, Reply, SomeRuns } from "../link/questions.js";
import { messageOf } from "../model/errors.js";
import type { Json } from "../model/json.js";
import type { StepOneOff } from "../model/one-off.js";

export type ScheduledRun = StepOneOff & { task: string };

type Ending = Pick<Result, "outcome" | "result" | "resultCut" | "error">;

export class StepsInMemory {
  readonly scheduled: ScheduledRun[] = [];
  private readonly endings = new Map<number, Ending[]>();

  constructor(private readonly runChild: (task: string, data: unknown) => Promise<Ending>) {}

  async answer(question: Question): Promise<Reply> {
    if (question.op === "results") return this.resultsOf(question.step);
    if (question.op !== "call" && question.op !== "schedule") return { finished: true };
    return this.make(question).then(
      () => ({ finished: true }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
  }

  private async make({ op, step, task, runs }: SomeRuns): Promise<void> {
    const endings = this.endings.get(step) ?? [];
    this.endings.set(step, endings);
    for (const run of JSON.parse(JSON.stringify(runs)) as StepOneOff<Json>[]) {
      if (op === "call") {
        endings.push(await this.runChild(task, run.data));
      } else {
        this.scheduled.push({ task, ...run });
        endings.push({ outcome: "succeeded", result: { id: randomUUID(), duplicate: false } });
      }
    }
  }

  private resultsOf(step: number): Reply {
    const endings = this.endings.get(step)!;
    const failed = endings.filter(({ outcome, resultCut }) => outcome !== "succeeded" || resultCut);
    if (!failed[0]) return { results: endings.map(({ result }) => ({ value: result })) };
    const { outcome, resultCut, error } = failed[0];
    const index = endings.indexOf(failed[0]);
    return { failure: { id: randomUUID(), index, ending: resultCut ? "cut" : outcome, error, count: failed.length } };
  }
}

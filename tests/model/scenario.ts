/** Plays operations on the real scheduler and on the model, and compares them. */
import type { Operation } from "./operations.js";
import { Mismatch, Model } from "./reference/model.js";

import { callFor } from "./requests.js";
import { Subject } from "./subject.js";

/** The next instant of a trigger or a pending run that is further off than `margin`. */
function nextInstant({ world }: Model, margin: number): number {
  const triggers = Object.values(world.jobs).flatMap((job) => job.triggers.map(({ next }) => next));
  const oneOffs = world.open.filter(({ attempt }) => attempt === 0).map(({ dueAt }) => dueAt);
  return Math.min(...[...triggers, ...oneOffs].filter((time) => time > world.now + margin));
}

function endEarly(operations: number): number {
  console.log(
    `A scenario ends after ${operations} operations, as too much happens at one moment to follow every order.`,
  );
  return operations;
}

export class Scenario {
  readonly played: Operation[] = [];
  private readonly model: Model;
  private readonly subject: Subject;

  private constructor(store: string, slots: number) {
    this.model = new Model(slots);
    this.subject = new Subject(store, slots);
  }

  /** Throws an error that tells the whole story, and how to replay it, if the two differ. */
  static async run(store: string, slots: number, play: (scenario: Scenario) => Promise<void>): Promise<number> {
    const scenario = new Scenario(store, slots);
    const { subject, played } = scenario;
    await subject.start(0);
    try {
      await play(scenario);
      if (scenario.model.isIncomplete) return endEarly(played.length);
      await scenario.compareHistory();
      return played.length;
    } catch (error) {
      if (error instanceof Mismatch && scenario.model.isIncomplete) return endEarly(played.length - 1);
      const story = subject.story.map((line) => line());
      const fault = error instanceof Mismatch ? error.message : (error as Error).stack;
      const replay = `npm run model -- --replay '${JSON.stringify({ slots, operations: played })}'`;
      throw new Error([`With a concurrency of ${slots}:`, ...story, "", fault, "", replay].join("\n"));
    } finally {
      await subject.close();
    }
  }

  static replay(store: string, slots: number, operations: Operation[]): Promise<number> {
    return Scenario.run(store, slots, async (scenario) => {
      for (const operation of operations) await scenario.play(operation);
    });
  }

  async play(operation: Operation) {
    const { model, subject } = this;
    if (model.isIncomplete) return;
    this.played.push(operation);
    await this.apply(operation);
    if (subject.errors.length > 0) throw new Error(`The scheduler logged: ${subject.errors[0]}`);
    if (!model.isCertain) await this.compareHistory();
  }

  private async compareHistory() {
    this.model.compareHistory(await this.subject.history());
  }

  private async apply(operation: Operation) {
    const { model, subject } = this;
    const { now } = model.world;
    switch (operation.do) {
      case "advance":
      case "approach": {
        const end = "by" in operation ? now + operation.by : nextInstant(model, operation.before) - operation.before;
        if (end === Infinity) return;
        await subject.move("advanceTo", end);
        return model.advanceTo(end, subject.takeSeen());
      }
      case "jump":
        await subject.move("jumpTo", now + operation.by);
        return model.jumpTo(now + operation.by, subject.takeSeen());
      case "restart":
        await subject.restartAt(now + operation.downFor, operation.retention);
        return model.restartAt(now + operation.downFor, operation.retention, subject.takeSeen());
      case "transaction":
        return this.transaction(operation);
      default: {
        const call = callFor(operation, model.world, `#${this.played.length}`);
        if (!call) return;
        if ("run" in call) await this.compareHistory();
        const answer = await subject.call(call);
        await subject.settle();
        const seen = subject.takeSeen();
        model.call([{ call, answer }]);
        return model.settle(seen);
      }
    }
  }

  /** The next call follows the end of the transaction at once, before the scheduler has had time to notice. */
  private async transaction({ within, end, next }: Extract<Operation, { do: "transaction" }>) {
    const { model, subject } = this;
    const calls = [...within, next].map((each, i) => callFor(each, model.world, `#${this.played.length}.${i}`)!);

    const last = calls.pop()!;
    const answers = await subject.inTransaction(calls, end);
    const answer = await subject.call(last);
    await subject.settle();

    const seen = subject.takeSeen();
    const answered = calls.map((call, i) => ({ call, answer: answers[i]! }));
    model.call(answered, { rollBack: end === "ROLLBACK" });
    model.mayWork(seen);
    model.call([{ call: last, answer }]);
    model.settle(seen);
  }
}

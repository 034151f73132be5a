/** Plays operations on the real scheduler and on the model, and compares them. */
import { Judge, TooCrowded } from "./judge.js";
import type { Operation, Request } from "./operations.js";
import { Mismatch, type Model } from "./reference/model.js";
import type { Seen } from "./reference/terms.js";
import { callFor } from "./requests.js";
import { Subject } from "./subject.js";

/** The next instant of a trigger or a pending run that is further off than `margin`. */
function nextInstant({ world }: Model, margin: number): number {
  const triggers = Object.values(world.jobs).flatMap((job) => job.triggers.map(({ next }) => next));
  const oneOffs = world.open.filter(({ attempt }) => attempt === 0).map(({ dueAt }) => dueAt);
  return Math.min(...[...triggers, ...oneOffs].filter((time) => time > world.now + margin));
}

export interface Tally {
  /** Operations that reached the scheduler, up to the last time that history was found to agree. */
  checked: number;
  /** Those that had nothing to act on, such as a resume while nothing is paused. */
  idle: number;
  /** What could not be explained, if too much had happened at one moment to follow every order. */
  endedEarly?: string;
}

export class Scenario {
  readonly played: Operation[] = [];
  private readonly judge: Judge;
  private readonly subject: Subject;
  private made = 0;
  private checked = 0;
  private idle = 0;

  private constructor(store: string, slots: number) {
    this.judge = new Judge(slots);
    this.subject = new Subject(store, slots);
  }

  /** Throws an error that tells the whole story, and how to replay it, if the two differ. */
  static async run(store: string, slots: number, play: (scenario: Scenario) => Promise<void>): Promise<Tally> {
    const scenario = new Scenario(store, slots);
    const { subject, played } = scenario;
    await subject.start(0);
    try {
      await play(scenario);
      await scenario.compareHistory();
      return { checked: scenario.checked, idle: scenario.idle };
    } catch (error) {
      if (error instanceof TooCrowded)
        return { checked: scenario.checked, idle: scenario.idle, endedEarly: error.message };
      const story = subject.story.map((line) => line());
      const fault = error instanceof Mismatch ? error.message : (error as Error).stack;
      const replay = `npm run model -- --replay '${JSON.stringify({ slots, operations: played })}'`;
      throw new Error([`With a concurrency of ${slots}:`, ...story, "", fault, "", replay].join("\n"));
    } finally {
      await subject.close();
    }
  }

  static replay(store: string, slots: number, operations: Operation[]): Promise<Tally> {
    return Scenario.run(store, slots, async (scenario) => {
      for (const operation of operations) await scenario.play(operation);
    });
  }

  async play(operation: Operation) {
    const { judge, subject } = this;
    this.played.push(operation);
    try {
      if ((await this.apply(operation)) === "idle") this.idle++;
      else this.made++;
    } catch (error) {
      // A logged error is a fault however crowded the moment was.
      if (!(error instanceof TooCrowded) || subject.errors.length === 0) throw error;
    }
    if (subject.errors.length > 0) throw new Error(`The scheduler logged: ${subject.errors[0]}`);
    if (!judge.model.isCertain) await this.compareHistory();
  }

  private async compareHistory() {
    const history = await this.subject.history();
    await this.judge.explain((model) => model.compareHistory(history));
    this.checked = this.made;
  }

  /** A model takes events off what it is given, so each has a copy. */
  private explainSeen(tell: (model: Model, seen: Seen) => Promise<void>) {
    const seen = this.subject.takeSeen();
    return this.judge.explain((model) => tell(model, { ...seen }));
  }

  private async apply(operation: Operation): Promise<"idle" | void> {
    const { judge, subject } = this;
    const { now } = judge.model.world;
    switch (operation.do) {
      case "advance":
      case "approach": {
        const end =
          "by" in operation ? now + operation.by : nextInstant(judge.model, operation.before) - operation.before;
        if (end === Infinity) return "idle";
        await subject.move("advanceTo", end);
        return this.explainSeen((model, seen) => model.advanceTo(end, seen));
      }
      case "jump":
        await subject.move("jumpTo", now + operation.by);
        return this.explainSeen((model, seen) => model.jumpTo(now + operation.by, seen));
      case "restart":
        await subject.restartAt(now + operation.downFor, operation.retention);
        return this.explainSeen((model, seen) => model.restartAt(now + operation.downFor, operation.retention, seen));
      case "transaction":
        return this.transaction(operation);
      default:
        return this.request(operation);
    }
  }

  private async request(request: Request): Promise<"idle" | void> {
    const { judge, subject } = this;
    const choose = () => callFor(request, judge.model.world, `#${this.played.length}`);
    let call = choose();
    if (call && "run" in call) {
      await this.compareHistory();
      // The world that the run was chosen from may just have been ruled out.
      call = choose();
    }
    if (!call) return "idle";
    const answered = [{ call, answer: await subject.call(call) }];
    await subject.settle();
    return this.explainSeen((model, seen) => {
      model.call(answered);
      return model.settle(seen);
    });
  }

  /** The next call follows the end of the transaction at once, before the scheduler has had time to notice. */
  private async transaction({ within, end, next }: Extract<Operation, { do: "transaction" }>) {
    const { subject } = this;
    const { world } = this.judge.model;
    const calls = [...within, next].map((each, i) => callFor(each, world, `#${this.played.length}.${i}`)!);

    const last = calls.pop()!;
    const answers = await subject.inTransaction(calls, end);
    const answer = await subject.call(last);
    await subject.settle();

    const answered = calls.map((call, i) => ({ call, answer: answers[i]! }));
    await this.explainSeen(async (model, seen) => {
      model.call(answered, { rollBack: end === "ROLLBACK" });
      await model.mayWork(seen);
      model.call([{ call: last, answer }]);
      await model.settle(seen);
    });
  }
}

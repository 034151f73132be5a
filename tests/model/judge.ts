/**
 * Has the model explain what the scheduler did. One explanation is proof that it was allowed, however short the search
 * that found it. The lack of one proves a fault only if no search was cut short, so otherwise a model that searches for
 * longer goes through the whole scenario again.
 */
import { type Effort, Mismatch, Model } from "./reference/model.js";

const EFFORTS: Effort[] = [
  { whileComplete: 2000, afterwards: 200 },
  { whileComplete: 2000, afterwards: 2000 },
  { whileComplete: 20_000, afterwards: 4000 },
];

/** Tells a model of something that the scheduler did. It may be given several models, one after another. */
type Observation = (model: Model) => void | Promise<void>;

/** Even the longest search found no explanation, but it did not try every order. */
export class TooCrowded extends Error {}

export class Judge {
  model: Model;
  private readonly observations: Observation[] = [];
  private readonly efforts: Effort[];

  constructor(
    private readonly slots: number,
    efforts = EFFORTS,
  ) {
    this.efforts = [...efforts];
    this.model = new Model(slots, this.efforts.shift()!);
  }

  /** Throws a `Mismatch` or `TooCrowded` if there is no explanation. */
  async explain(observation: Observation) {
    this.observations.push(observation);
    for (let unexplained = [observation]; ; unexplained = this.observations) {
      try {
        for (const each of unexplained) await each(this.model);
        return;
      } catch (error) {
        if (!(error instanceof Mismatch && this.model.isIncomplete)) throw error;
        const effort = this.efforts.shift();
        if (!effort) throw new TooCrowded(error.message);
        this.model = new Model(this.slots, effort);
      }
    }
  }
}

/**
 * Keeps track of the steps in one call of a task, and ends that call when only waits are left.
 *
 * The promise of a step that must wait is never settled, so no `catch` can see the wait. A fault does reject, so that the
 * task ends, but it decides the outcome whatever the task makes of it.
 */
import type { Question, Reply, StepName, StoredStep } from "../../link/questions.js";
import { CarillonError } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { LIMITS } from "../../model/limits.js";
import type { StepKind } from "../../model/step.js";
import { validate } from "../../model/validate.js";
import { setImmediate } from "../../runtime/timers.js";
import { ScheduleError } from "../../time/spec.js";
import { PermanentError, PostponeError, WaitForSteps } from "../run.js";
import { isInsideStepOf } from "./nesting.js";

/** What steps need of the attempt that they belong to. */
export interface StepHost {
  readonly signal: AbortSignal;
  ask(question: Question): Promise<Reply>;
  /** Ends the attempt as if the task had thrown this, without waiting for the task. */
  interrupt(error: Error): void;
}

/** What a step's work gives if the step has yet to finish. */
export const WAIT = Symbol("wait");

/** What a step's work has to go by. */
export interface StepScope extends StepName {
  stored: StoredStep | undefined;
  /** Throws a fault if the node refuses. */
  ask(question: Question): Promise<Reply>;
  /** The error to throw for a misuse. `why` follows the step's name. */
  fault(why: string): Error;
  /** Runs `work`, which checks the step's input, and makes a fault of what it finds. */
  check<T>(work: () => T | Promise<T>): Promise<T>;
  /** Throws if no more should be begun. */
  requireGoingOn(): void;
}

interface Begun {
  kind: StepKind;
  name: string;
}

export class Replay {
  /** Bytes in the values of the run's steps, as far as this call has met them. */
  valueBytes = 0;
  private listing: Promise<Map<string, StoredStep>> | undefined;
  private nextNumber = 0;
  private readonly names = new Set<string>();
  /** The steps that are at work, in the order of their calls. */
  private readonly underWay = new Map<Begun, Promise<unknown>>();
  private readonly waits: string[] = [];
  private verdict: Error | undefined;
  private onIdle: (() => void) | undefined;
  private isCheckDue = false;
  private isClosed = false;

  constructor(private readonly host: StepHost) {}

  /** Until then, the attempt must end through `finish`. */
  get isOpen(): boolean {
    return !this.isClosed;
  }

  /** For when the task has ended. It calls back once the steps at work are stored, so that no retry repeats or overlaps them. */
  finish<Ending>(onIdle: (ending: Ending) => void, ending: Ending): void {
    this.onIdle = () => onIdle(ending);
    this.check();
  }

  perform<T>(kind: StepKind, name: string, work: (scope: StepScope) => Promise<unknown>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) return;
      const begun = { kind, name };
      const working = this.carryOut(begun, work);
      this.underWay.set(begun, working);
      void working
        .then((value) => (value === WAIT ? this.waits.push(name) : resolve(value as T)), reject)
        .then(() => {
          this.underWay.delete(begun);
          this.checkSoon();
        });
    });
  }

  private async carryOut(begun: Begun, work: (scope: StepScope) => Promise<unknown>): Promise<unknown> {
    const { kind, name } = begun;
    const scope = this.scopeOf(name);
    scope.requireGoingOn();
    if (typeof name !== "string") throw scope.fault(`needs one as its first argument, as in step.${kind}("name", …)`);
    if (isInsideStepOf(this)) throw scope.fault("is inside another step's function; steps cannot be nested");
    if (this.names.has(name)) throw scope.fault("is used twice in this run; give each step a name of its own");
    this.names.add(name);
    await scope.check(() => validate(nameSchema, name));

    const listed = await (this.listing ??= this.list(scope));
    const stored = listed.get(name);
    if (stored && stored.kind !== kind) throw scope.fault(`was a ${stored.kind} before, and is now a ${kind}`);
    const step = stored?.step ?? this.nextNumber++;
    if (step >= LIMITS.steps) throw scope.fault(`is over the limit of ${LIMITS.steps} steps in a run`);
    const earlier = this.finishedBefore(begun, listed);
    scope.requireGoingOn();
    try {
      return await work({ ...scope, step, stored });
    } catch (error) {
      // Nothing is stored of a function that threw, so the task may try it again.
      if (kind === "run") this.names.delete(name);
      throw error;
    } finally {
      await Promise.allSettled(earlier);
    }
  }

  private scopeOf(name: string): Omit<StepScope, "step" | "stored"> {
    const label = typeof name === "string" ? JSON.stringify(name.slice(0, LIMITS.name)) : "with no name";
    const fault = (why: string): Error => (this.verdict ??= new PermanentError(`The step ${label} ${why}`));
    return {
      name,
      fault,
      ask: async (question) => {
        const reply = await this.host.ask(question);
        if (reply.superseded) throw this.stopEarly();
        if (reply.error !== undefined) throw fault(`was refused: ${reply.error}`);
        return reply;
      },
      check: async (work) => {
        try {
          return await work();
        } catch (error) {
          if (!(error instanceof CarillonError || error instanceof ScheduleError)) throw error;
          throw fault(`is invalid: ${error.message}`);
        }
      },
      requireGoingOn: () => {
        if (this.verdict || this.host.signal.aborted) throw this.stopEarly();
      },
    };
  }

  /** A cancellation or a timeout overrides this. What is left is an executor that is exiting, whose runs go on elsewhere. */
  private stopEarly(): Error {
    return (this.verdict ??= new PostponeError("0s", "it was stopped between two steps"));
  }

  private async list({ ask }: Pick<StepScope, "ask">): Promise<Map<string, StoredStep>> {
    const { steps = [] } = await ask({ op: "list" });
    this.nextNumber = (steps.at(-1)?.step ?? -1) + 1;
    return new Map(steps.map((each) => [each.name, each]));
  }

  /**
   * The steps that must resolve before this one, so that a `Promise.race` has the same winner in every call. A step that
   * does not wait always came first, since no wait ends during the call that meets it unfinished.
   */
  private finishedBefore(own: Begun, listed: Map<string, StoredStep>): Promise<unknown>[] {
    const rankOf = ({ kind, name }: Begun): number =>
      kind === "run" || kind === "schedule" ? -Infinity : (listed.get(name)?.finishedAt ?? Infinity);
    const rank = rankOf(own);
    if (!Number.isFinite(rank)) return [];
    const all = [...this.underWay];
    const place = all.findIndex(([begun]) => begun === own);
    return all.filter(([begun], i) => (rankOf(begun) - rank || i - place) < 0).map(([, working]) => working);
  }

  /** A turn later, so that the task has begun the steps that follow. */
  private checkSoon(): void {
    if (this.isCheckDue) return;
    this.isCheckDue = true;
    setImmediate(() => {
      this.isCheckDue = false;
      this.check();
    });
  }

  private check(): void {
    const { onIdle, waits } = this;
    if (this.isClosed || this.underWay.size > 0 || (!onIdle && waits.length === 0)) return;
    this.isClosed = true;
    const verdict = this.verdict ?? (onIdle ? undefined : new WaitForSteps(waits));
    if (verdict) this.host.interrupt(verdict);
    onIdle?.();
  }
}

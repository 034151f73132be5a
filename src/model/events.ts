import { EventEmitter } from "node:events";
import type { JobKey } from "./fields.js";
import type { MissCause, Run } from "./run.js";

type TriggerKey = JobKey & { trigger: string };

/**
 * What one scheduler tells listeners in its own process, after the fact is committed. Changes are told by the node
 * that made them, fires and runs by the node that owns the job.
 */
export interface SchedulerEvents {
  "job:created": JobKey;
  "job:updated": JobKey;
  "job:deleted": JobKey;
  "job:paused": JobKey;
  "job:resumed": JobKey;
  "group:paused": { group: string | null };
  "group:resumed": { group: string | null };
  "trigger:paused": TriggerKey;
  "trigger:resumed": TriggerKey;
  "trigger:fired": TriggerKey & { scheduledAt: string; runId: string };
  "trigger:misfired": TriggerKey & { count: number; cause: MissCause; runId: string };
  "trigger:completed": TriggerKey;
  "trigger:broken": TriggerKey & { error: string };
  /** An attempt has been sent to an executor. */
  "run:started": Run;
  "run:retrying": Run;
  "run:finished": Run;
  "node:joined": { id: string; label: string };
  "node:left": { id: string; label: string };
  "node:standby": { id: string; standby: boolean };
  "executor:joined": { id: string; pool: string; label: string };
  "executor:left": { id: string; pool: string; label: string };
}

export type EventName = keyof SchedulerEvents;

export type NamedEvent = [name: EventName, event: SchedulerEvents[EventName]];

/** A listener that throws or rejects harms only itself. */
export class Events {
  private readonly emitter = new EventEmitter().setMaxListeners(0);

  constructor(private readonly onFailure: (name: EventName, error: unknown) => void) {}

  /** Returns a function that removes the listener. */
  on<Name extends EventName>(name: Name, listener: (event: SchedulerEvents[Name]) => unknown): () => void {
    const guarded = (event: SchedulerEvents[Name]): void => {
      new Promise((resolve) => resolve(listener(event))).catch((error: unknown) => this.onFailure(name, error));
    };
    this.emitter.on(name, guarded);
    return () => void this.emitter.off(name, guarded);
  }

  /** Lets the firing path skip building an event that nobody hears. */
  wants(name: EventName): boolean {
    return this.emitter.listenerCount(name) > 0;
  }

  emit<Name extends EventName>(name: Name, event: SchedulerEvents[Name]): void {
    this.emitter.emit(name, event);
  }
}

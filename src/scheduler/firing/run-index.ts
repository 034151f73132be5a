import type { OpenRun } from "./cache.js";

/** Open runs by id. Most runs end without anyone having asked for one, so ids are hashed only when someone does. */
export class RunIndex {
  private readonly byId = new Map<string, OpenRun>();
  /** Those that have come since the last question. Each has its place here in `listedAt`. */
  private readonly unhashed: OpenRun[] = [];

  get size(): number {
    return this.byId.size + this.unhashed.length;
  }

  add(run: OpenRun): void {
    run.listedAt = this.unhashed.push(run) - 1;
  }

  delete(run: OpenRun): void {
    if (run.listedAt < 0) return void this.byId.delete(run.row.id);
    const last = this.unhashed.pop()!;
    if (last !== run) this.unhashed[(last.listedAt = run.listedAt)] = last;
    run.listedAt = -1;
  }

  get(id: string): OpenRun | undefined {
    for (let run; (run = this.unhashed.pop()); run.listedAt = -1) this.byId.set(run.row.id, run);
    return this.byId.get(id);
  }

  /** A copy. */
  values(): OpenRun[] {
    return [...this.byId.values(), ...this.unhashed];
  }
}

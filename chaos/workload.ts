/** Writes through the API, and notes what was acknowledged. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, JobInput, TriggerInput } from "../src/index.js";
import { millisecondsOf } from "./check/facts.js";
import { until } from "./cluster.js";
import type { Behaviour, Requests, Series, Violation, Write } from "./history.js";
import { EVEN_SECONDS, ONE_OFF_POLICIES } from "./jobs.js";
import type { OwnSql } from "./own-sql.js";
import type { Random } from "./random.js";

/** Undefined for a trigger that does not follow the clock. */
export function gridOf({ every, cron, startAt }: TriggerInput): Pick<Series, "anchor" | "period"> | undefined {
  if (every) return { period: millisecondsOf(every), anchor: Date.parse(startAt as string) };
  return cron === EVEN_SECONDS ? { period: 2000, anchor: 0 } : undefined;
}

export class Workload {
  readonly requests: Requests = {
    series: [],
    pauses: [],
    revisions: [],
    oneOffs: [],
    replacements: [],
    manualRuns: [],
    cancelled: [],
    orders: [],
    holds: [],
  };
  readonly jobs = new Map<string, JobInput>();
  /** What was waited for in vain. */
  readonly stuck: Violation[] = [];
  writes = 0;
  private bursts = 0;
  private writers: Promise<unknown> = Promise.resolve();
  private writing = true;

  constructor(
    private readonly clients: Api[],
    readonly store: OwnSql,
    readonly random: Random,
  ) {}

  readonly noteStuck = (error: Error): void => void this.stuck.push({ kind: "stuck", message: error.message });

  /** Takes the writers, which `stop` waits for. It also reports their failure. */
  follow(writers: Promise<void>[]): void {
    this.writers = Promise.all(writers);
    this.writers.catch(() => {});
  }

  async stop(): Promise<void> {
    this.writing = false;
    await this.writers;
  }

  /** Puts new jobs, or new definitions of old ones. A trigger whose schedule stays goes on, under any name. */
  async put(jobs: JobInput[]): Promise<Write> {
    const write = await this.write((api) => api.jobs.put(jobs));
    for (const job of jobs) {
      this.jobs.set(job.name, job);
      const left = new Set(this.requests.series.filter((series) => series.job === job.name && !series.ended));
      let successor: string | undefined;
      for (const trigger of job.triggers ?? []) {
        const grid = gridOf(trigger);
        if (!grid) continue;
        const kept = [...left].find(({ anchor, period }) => anchor === grid.anchor && period === grid.period);
        if (kept) {
          left.delete(kept);
          if (!kept.triggers.includes(trigger.name!)) kept.triggers.push(trigger.name!);
        } else {
          successor = trigger.name!;
          this.requests.series.push({ job: job.name, triggers: [successor], began: write, ...grid });
        }
      }
      for (const old of left) Object.assign(old, { ended: write, successor });
    }
    return write;
  }

  /** Schedules one-off work twice, as a caller would who is unsure of the first answer. */
  async schedule(
    key: string,
    data: Behaviour,
    delay: number,
    { task = "act", pool = "default" } = {},
  ): Promise<string> {
    const at = Date.now() + delay;
    const ids: string[] = [];
    const run = { key, at: new Date(at), data, executor: pool, ...ONE_OFF_POLICIES.default };
    while (ids.length < 2) await this.write(async (api) => ids.push((await api.runs.schedule(task, run)).id));
    this.requests.oneOffs.push({ key, at, ids });
    return ids[0]!;
  }

  /** Gives the key's run, if that has not started, this data and time. */
  async replace(task: string, key: string, data: Behaviour & { revision: number }, at: number): Promise<void> {
    const run = { key, at: new Date(at), data, onDuplicate: "replace", ...ONE_OFF_POLICIES.default } as const;
    let [id, tries] = ["", 0];
    const write = await this.write(async (api) => {
      tries++;
      ({ id } = await api.runs.schedule(task, run));
    });
    this.requests.replacements.push({ key, revision: data.revision, at, id, tries, write });
  }

  /** Resolves when no run of the group waits in this pool. Slow progress is not being stuck. */
  private async burstsStarted(group: string, pool: string): Promise<void> {
    let waiting = true;
    let lastEnded: string | undefined;
    const latest = async (state: "pending" | "succeeded"): Promise<string | undefined> =>
      (await this.random.pick(this.clients).runs.list({ group, pool, state, limit: 1 })).items[0]?.id;
    const advanced = async (): Promise<boolean> => {
      const before = lastEnded;
      waiting = (await latest("pending")) !== undefined;
      if (waiting) lastEnded = await sleep(500).then(() => latest("succeeded"));
      return !waiting || lastEnded !== before;
    };
    while (waiting) await until(`the group ${group} in the pool ${pool} to advance`, advanced);
  }

  /** Schedules thousands of quick runs for one instant, which it returns. */
  burst(pool: string, delay = 0): Promise<number> {
    const data = Array(this.random.between(1000, 3000)).fill({ takes: this.random.pick([0, 4]) });
    return this.scheduleMany("act", "burst", pool, data, delay);
  }

  /**
   * Schedules a run for each of `data` in one call, all for one instant, which it returns. It waits for the group's runs
   * before, so that they do not pile up on a slow machine.
   */
  async scheduleMany(
    task: string,
    group: keyof typeof ONE_OFF_POLICIES,
    pool: string,
    data: Behaviour[],
    delay = 0,
  ): Promise<number> {
    await this.burstsStarted(group, pool);
    const [name, at] = [`${group}-${++this.bursts}`, Date.now() + delay];
    const shared = { group, at: new Date(at), executor: pool, ...ONE_OFF_POLICIES[group] };
    const runs = data.map((each, i) => ({ key: `${name}-${i}`, data: each, ...shared }));
    await this.write(async (api) => {
      const answers = await api.runs.schedule(task, runs);
      for (const [i, { id }] of answers.entries()) this.requests.oneOffs.push({ key: runs[i]!.key, at, ids: [id] });
    });
    return at;
  }

  /** Resolves when each of these jobs has fired an instant that is later than `time`. */
  firedPast(jobs: JobInput[], time: number, circumstance: string): Promise<void> {
    return until(
      `jobs to fire ${circumstance}`,
      async () => {
        const { items } = await this.random.pick(this.clients).jobs.list({ limit: 1000 });
        const fired = items.filter(({ status }) => Date.parse(status.triggers[0]?.lastFireAt ?? "") > time);
        return jobs.every((job) => fired.some(({ name }) => name === job.name));
      },
      500,
    );
  }

  /** Tries nodes until one acknowledges. It never abandons a request, which might then take effect after a later one. */
  async write(request: (api: Api) => Promise<unknown>): Promise<Write> {
    const sent = Date.now();
    await until("a write to be acknowledged", () => request(this.random.pick(this.clients)).then(() => true), 100);
    this.writes++;
    return { sent, acknowledged: Date.now() };
  }

  /** Works and rests in turn, until the round ends. */
  async repeat(longestRest: number, work: (round: number) => Promise<unknown>): Promise<void> {
    for (let round = 1; this.writing; round++) {
      await work(round);
      for (let rest = this.random.between(0, longestRest); rest > 0 && this.writing; rest -= 200) await sleep(200);
    }
  }
}

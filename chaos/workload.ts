/** Writes through the API for as long as the round lasts, and notes what was acknowledged. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, JobInput } from "../src/index.js";
import { millisecondsOf } from "./check/facts.js";
import { until } from "./cluster.js";
import type { Requests, Write } from "./history.js";
import { EVEN_SECONDS, ONE_OFF_POLICY, PAUSED, rescheduled, retuned, STEADY } from "./jobs.js";
import type { Random } from "./random.js";

export class Workload {
  readonly requests: Requests = { series: [], pauses: [], revisions: [], oneOffs: [], manualRuns: [], cancelled: [] };
  readonly jobs = new Map<string, JobInput>();
  writes = 0;
  private writers: Promise<unknown> = Promise.resolve();
  private writing = true;

  constructor(
    private readonly clients: Api[],
    private readonly random: Random,
  ) {}

  async start(): Promise<void> {
    await this.put([...STEADY, rescheduled(0), retuned(0)]);
    const { random, requests } = this;
    this.writers = Promise.all([
      this.repeat(400, (round) => this.schedule(`once-${round}`, { takes: 300, fails: 0.2 }, random.between(0, 3000))),
      this.repeat(3000, async (round) => {
        const id = await this.schedule(`cancelled-${round}`, { takes: 3000, lingers: 100 }, random.between(0, 1000));
        await sleep(random.between(0, 1500));
        requests.cancelled.push(id);
        await this.write((api) => api.runs.cancel(id));
      }),
      this.repeat(3000, () => this.write(async (api) => requests.manualRuns.push((await api.jobs.run("serial-0")).id))),
      this.repeat(3000, () => this.write((api) => api.jobs.put(STEADY))),
      this.repeat(8000, (round) => this.put([rescheduled(round)])),
      this.repeat(4000, async (revision) => {
        requests.revisions.push({
          job: "retuned",
          revision,
          put: await this.write((api) => api.jobs.put(retuned(revision))),
        });
      }),
      this.repeat(2000, async () => {
        const { name: job } = random.pick(PAUSED);
        const paused = await this.write((api) => api.jobs.pause(job));
        await sleep(random.between(0, 4000));
        requests.pauses.push({ job, paused, resumed: await this.write((api) => api.jobs.resume(job)) });
      }),
    ]);
    // `stop` reports a failure.
    this.writers.catch(() => {});
  }

  async stop(): Promise<void> {
    this.writing = false;
    await this.writers;
  }

  /** Puts new jobs, or new schedules for old ones. */
  async put(jobs: JobInput[]): Promise<void> {
    const began = await this.write((api) => api.jobs.put(jobs));
    for (const job of jobs) {
      this.jobs.set(job.name, job);
      for (const old of this.requests.series) if (old.job === job.name) old.ended ??= began;
      for (const { name, every, cron, startAt } of job.triggers ?? []) {
        const grid = every
          ? { period: millisecondsOf(every), anchor: Date.parse(startAt as string) }
          : { period: 2000, anchor: 0 };
        if (every || cron === EVEN_SECONDS)
          this.requests.series.push({ job: job.name, trigger: name!, began, ...grid });
      }
    }
  }

  /** Schedules one-off work twice, as a caller would who is unsure of the first answer. */
  async schedule(key: string, data: object, delay: number): Promise<string> {
    const at = Date.now() + delay;
    const ids: string[] = [];
    const run = { key, at: new Date(at), data, ...ONE_OFF_POLICY };
    while (ids.length < 2) await this.write(async (api) => ids.push((await api.runs.schedule("act", run)).id));
    this.requests.oneOffs.push({ key, at, ids });
    return ids[0]!;
  }

  /** Tries nodes until one acknowledges. It never abandons a request, which might then take effect after a later one. */
  async write(request: (api: Api) => Promise<unknown>): Promise<Write> {
    const sent = Date.now();
    await until("a write to be acknowledged", () => request(this.random.pick(this.clients)).then(() => true), 100);
    this.writes++;
    return { sent, acknowledged: Date.now() };
  }

  private async repeat(longestRest: number, work: (round: number) => Promise<unknown>): Promise<void> {
    for (let round = 1; this.writing; round++) {
      await work(round);
      for (let rest = this.random.between(0, longestRest); rest > 0 && this.writing; rest -= 200) await sleep(200);
    }
  }
}

/** One contender under one load, from an empty store: warm up, set up, watch, check. */
import { type Contender, type Keys, type Running, scoped } from "./contender.js";
import { FireLog, firesIn, type Load, Tally } from "./fires.js";
import type { Options } from "./options.js";
import type { Figures } from "./report.js";
import { now, sleep, sleepUntil, timed, until } from "./time.js";
import { meterCpu, sum } from "./usage.js";

const LARGEST_WARM_UP = 20_000;
/** How long after a steady load's last instant its fires are waited for. */
const GRACE = 5000;
/** Seconds of CPU time in a tenth of a second, below which the processes count as idle. */
const IDLE_CPU = 0.035;
const HOUR = 3_600_000;

/** The milliseconds that set-up last took, by contender and load. They allow a shorter lead than a guess does. */
const setUpTimes = new Map<string, number>();

export interface Plan {
  count: number;
  seconds?: number;
  keepSeconds?: number;
  keys?: Keys;
  /** No warm-up, and no VACUUM or ANALYZE. */
  cold?: boolean;
  /** The size of the warm-up, if not the usual. */
  warmUp?: number;
  /** Stop as soon as more than one fire in a hundred is sure to be late. */
  giveUp?: boolean;
  /** Called just before the first fire. What it returns is called once the last is recorded, and adds figures. */
  observe?(running: Running, tally: Tally): Promise<() => Promise<Figures>>;
}

/** Set-up ran into the first instant. A larger margin mends that. */
class Overrun extends Error {}

export async function watchStarts(count: number, log: FireLog): Promise<void> {
  // Only the file's size is looked at, so that the harness takes no CPU from the contender.
  let seen = 0;
  while (seen < count) {
    await until(`${count - seen} more fires`, () => log.unread > seen, { patience: 60_000 });
    seen = log.unread;
  }
}

async function watchSteady(load: Load, tally: Tally, giveUp = false): Promise<void> {
  const deadline = load.start + load.seconds! * 1000 + GRACE;
  while (tally.missing > 0 && now() < deadline && !(giveUp && tally.late > firesIn(load) / 100)) {
    await sleep(100);
    tally.update();
  }
}

/** Upkeep that a burst leaves for afterwards is a part of its cost. */
async function cpuOnceIdle(readCpu: () => Record<string, number>): Promise<Record<string, number>> {
  for (let cpu = readCpu(); ;) {
    await sleep(100);
    const later = readCpu();
    const isBusy = sum(Object.values(later)) - sum(Object.values(cpu)) >= IDLE_CPU;
    if (!isBusy) return cpu;
    cpu = later;
  }
}

/** Fires a burst, and returns the milliseconds that adding one schedule took, and the count of schedules used. */
async function warmUp(running: Running, log: FireLog, count: number): Promise<{ pace: number; used: number }> {
  let used = 0;
  let pace = 0;
  // A tenth first, to learn the pace. No harm is done if these are set up late.
  for (const size of [Math.ceil(count / 10), count]) {
    const load = { first: used, count: size, start: Math.ceil(now() + 300 + (pace * size) / 2) };
    pace = (await timed(() => running.add(load))) / size;
    await watchStarts(size, log);
    await until("the warm-up's results", () => running.isSettled());
    log.read(() => {});
    used += size;
  }
  return { pace, used };
}

/** The milliseconds that adding one schedule takes, learnt on processes and a store that are then thrown away. */
function paceElsewhere(contender: Contender, { count, keys }: Plan, options: Options): Promise<number> {
  return scoped(async (defer) => {
    const running = await contender.start({ options, log: new FireLog(), keys, defer });
    const load = { first: 0, count: Math.min(count, LARGEST_WARM_UP), start: Math.ceil(now() + HOUR) };
    return (await timed(() => running.add(load))) / load.count;
  });
}

async function attempt(contender: Contender, plan: Plan, options: Options, margin: number): Promise<Figures> {
  const { count, seconds, keepSeconds, keys, cold } = plan;
  const subject = [contender.name, count, seconds].join();
  const lastSetUp = setUpTimes.get(subject);
  const coldPace = cold && !lastSetUp && !options.lead ? await paceElsewhere(contender, plan, options) : 0;
  return scoped(async (defer) => {
    const log = new FireLog();
    const running = await contender.start({ options, log, keepSeconds, keys, defer });
    const warmUpSize = Math.min(
      plan.warmUp ?? LARGEST_WARM_UP,
      seconds ? 10 * count * seconds : count,
      (contender.largestBurst ?? Infinity) / 2,
    );
    const { pace, used } = cold ? { pace: coldPace, used: 0 } : await warmUp(running, log, warmUpSize);

    const guess = 1000 + pace * count * (running.addsEveryFire ? (seconds ?? 1) : 1);
    const lead = margin * (options.lead ? options.lead * 1000 : 1300 + 1.35 * (lastSetUp ?? guess));
    const load: Load = { first: used, count, seconds, start: Math.ceil(now() + lead) };
    const tally = new Tally(load, log);
    const setUp = await timed(async () => {
      await running.add(load);
      await running.store.tidy(cold);
    });
    setUpTimes.set(subject, setUp);
    // Schedulers read ahead, and are to have done so, as they would for schedules that were put long ago.
    if (load.start - now() < 1000 + setUp / 10) throw new Overrun();

    await sleepUntil(load.start - 700);
    await running.toggleProfile?.();
    const observed = await plan.observe?.(running, tally);
    await sleepUntil(load.start - 50);
    const readCpu = meterCpu({ ...running.roles, ...running.store.roles });
    await (seconds ? watchSteady(load, tally, plan.giveUp) : watchStarts(count, log));
    const isWhole = !seconds || tally.missing === 0;
    if (isWhole) await until("the results to be recorded", () => running.isSettled());
    const recordedAfter = (now() - load.start) / 1000;
    const cpu = seconds ? readCpu() : await cpuOnceIdle(readCpu);
    const extra = await observed?.();
    await running.toggleProfile?.();

    const history = isWhole ? await running.checkHistory?.(load, used) : undefined;
    // Long enough for a repeated fire to reach the file.
    await sleep(100);
    tally.update();
    const { min, p50, p99, max } = tally.percentiles();
    return {
      fires: tally.fired,
      ...(seconds ? { missing: tally.missing } : { "fires/s": (1000 * count) / max, "recorded, s": recordedAfter }),
      "lateness min, ms": min,
      "p50, ms": p50,
      "p99, ms": p99,
      "max, ms": max,
      ...Object.fromEntries(Object.entries(cpu).map(([role, time]) => [`${role} CPU, s`, time])),
      "fires per CPU s": tally.fired / sum(Object.values(cpu)),
      ...history,
      ...extra,
    };
  });
}

export async function trial(contender: Contender, plan: Plan, options: Options): Promise<Figures> {
  for (const margin of [1, 1.3, 2, 4, 8]) {
    try {
      return await attempt(contender, plan, options, margin);
    } catch (error) {
      if (!(error instanceof Overrun)) throw error;
      console.error(`  setting up ${contender.name} left too little time before the first fire; trying a longer lead`);
    }
  }
  throw new Error(`${contender.name} could not be set up in time; give a longer --lead`);
}

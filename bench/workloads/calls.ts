/** What an application feels when it schedules work: how soon a run starts, and how fast its calls go. */
import {
  type Application,
  type Call,
  carillonApplication,
  graphileApplication,
  type RunningApplication,
} from "../harness/applications.js";
import { CARILLON } from "../harness/carillon.js";
import { scoped } from "../harness/contender.js";
import { FireLog } from "../harness/fires.js";
import { choose, type Options } from "../harness/options.js";
import { GRAPHILE } from "../harness/peers.js";
import { compare, type Figures, format, median, ratio, type Target } from "../harness/report.js";
import { now, sleep, until } from "../harness/time.js";
import { watchStarts } from "../harness/trial.js";
import { meterCpu } from "../harness/usage.js";

const WAIT = "median wait, ms";
const CALLS = "calls/s";
const RECORDED = "recorded/s";
/** Milliseconds, on average, between the runs of an idle system. */
const GAP = 50;
/** Milliseconds, for whatever the warm-up set off to end. */
const REST = 300;

interface Row {
  name: string;
  call: Call;
  count: number;
  warmUp: number;
  figure: typeof WAIT | typeof CALLS | typeof RECORDED;
  /** The first is measured against the second, which is absent if it is a peer that was not asked for. */
  entrants: Application[];
  must: number;
  aim: number;
}

function rowsOf(options: Options): Row[] {
  const owner = carillonApplication("owner", CARILLON.postgres);
  const onStore = carillonApplication("store", `${CARILLON.postgres}, connect({ store })`);
  const otherNode = carillonApplication("node", `${CARILLON.postgres}, another node`);
  const start = (name: string, call: Call, ours: Application): Row => ({
    name: `start ${name}`,
    call,
    count: 50,
    warmUp: call === "transaction" ? 200 : 500,
    figure: WAIT,
    entrants: [ours, ...graphileApplication(ours === owner ? "same process" : "another process", options)],
    must: 1,
    aim: 2,
  });
  const beside = { entrants: [owner, ...graphileApplication("same process", options)], aim: 2 };
  const oneCaller = { count: 2000, warmUp: 1000, figure: CALLS } as const;
  const http = {
    ...oneCaller,
    entrants: [carillonApplication("http", "HTTP"), carillonApplication("owner", "the library")],
    must: 0.7,
    aim: 0.9,
  };
  return [
    start("through the owning node", "single", owner),
    start("through another node", "single", otherNode),
    start("through the store", "single", onStore),
    start("in a local transaction", "transaction", owner),
    start("in a remote transaction", "transaction", onStore),
    {
      name: "one-offs in batches",
      call: "batches",
      count: 100_000,
      warmUp: 10_000,
      figure: RECORDED,
      must: 1,
      ...beside,
    },
    { name: "one run after another", call: "single", ...oneCaller, must: 1.2, ...beside },
    { name: "HTTP puts", call: "put", ...http },
    { name: "HTTP one-offs", call: "later", ...http },
  ];
}

/** Each run's milliseconds from its call to its start. Throws unless the first `count` runs, and no others, started once. */
function readWaits(log: FireLog, count: number): number[] {
  const waits = new Map<number, number>();
  log.read((startedAt, run, calledAt) => {
    if (waits.has(run) || !(run < count)) throw new Error(`Run ${run} started twice, or was never scheduled`);
    waits.set(run, startedAt - calledAt);
  });
  if (waits.size !== count) throw new Error(`${waits.size} of ${count} runs started`);
  return Array.from({ length: count }, (_, run) => waits.get(run)!);
}

async function untilRecorded(running: RunningApplication, log: FireLog, count: number): Promise<void> {
  await watchStarts(count, log);
  await until("the results to be recorded", () => running.isSettled());
}

function measure(application: Application, row: Row, count: number, options: Options): Promise<Figures> {
  return scoped(async (defer) => {
    const { call, figure } = row;
    const startsRuns = call !== "put" && call !== "later";
    const warmUp = figure === WAIT ? row.warmUp : Math.min(row.warmUp, count);
    const log = new FireLog();
    const running = await application.start({ options, log, defer });
    await running.ask(call, 0, warmUp, 0);
    if (startsRuns) await untilRecorded(running, log, warmUp);
    await running.store.tidy();
    await running.toggleProfile?.();
    await sleep(REST);

    const readCpu = meterCpu({ ...running.roles, ...running.store.roles });
    const start = now();
    const rate = (): number => (1000 * count) / (now() - start);
    await running.ask(call, warmUp, count, figure === WAIT ? GAP : 0);
    const scheduled = rate();
    if (startsRuns) await untilRecorded(running, log, warmUp + count);
    const recorded = rate();
    const cpu = Object.entries(readCpu()).map(([role, time]) => [`${role} CPU, s`, time]);
    await running.toggleProfile?.();

    await running.checkStore?.(call, warmUp + count);
    // Long enough for a repeated start to reach the file.
    await sleep(100);
    const waits = readWaits(log, startsRuns ? warmUp + count : 0).slice(warmUp);
    const figures = {
      [WAIT]: { [WAIT]: median(waits), "longest, ms": waits.reduce((a, b) => Math.max(a, b), 0) },
      [CALLS]: { [CALLS]: scheduled, ...(startsRuns && { [RECORDED]: recorded }) },
      [RECORDED]: { [RECORDED]: recorded, "scheduled/s": scheduled },
    };
    return { ...figures[figure], ...Object.fromEntries(cpu) };
  });
}

export async function calls(options: Options): Promise<Target[]> {
  const targets: Target[] = [];
  for (const row of choose(rowsOf(options), options.only)) {
    const { name, figure, entrants, must, aim } = row;
    const count = options.count ?? row.count;
    const medians = await compare(`${format(count)} × ${name}`, entrants, options, (application) =>
      measure(application, row, count, options),
    );
    const [ours, theirs = GRAPHILE] = entrants.map((entrant) => entrant.name);
    // A shorter wait is better, so that ratio is the other way up.
    const [above, below] = figure === WAIT ? [theirs, ours!] : [ours!, theirs];
    const value = ratio(medians, figure, above, below);
    targets.push({ name: `${name}, ${figure}: ${above} ÷ ${below}`, value, must, aim });
  }
  return targets;
}

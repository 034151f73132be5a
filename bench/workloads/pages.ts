import { loadHistory } from "../harness/bulk.js";
import { putLoad, putMany } from "../harness/carillon.js";
import { Cluster } from "../harness/cluster.js";
import { scoped } from "../harness/contender.js";
import { FireLog, LATE, Tally } from "../harness/fires.js";
import { choose, type Options } from "../harness/options.js";
import { type Figures, format, median, printFigures, progress, type Target } from "../harness/report.js";
import { newStore } from "../harness/stores.js";
import { now, sleep, sleepUntil, timed, until } from "../harness/time.js";
import { memoryOf } from "../harness/usage.js";
import { variedJob } from "../harness/varied.js";
import { bulkCallsOf, type Read, readsOf } from "./reads.js";

const GROUPS = 50;
const LONGEST_LOAD = 7200;
const REPEATS = 5;
/** Milliseconds. A slow read is not repeated past this. */
const TIME_PER_READ = 1000;
const SLOWEST = "slowest, ms";
const PEAK = "node's peak so far, MB";
const LATEST = "latest fire, ms";

/** Times a read, along with the lateness of every fire that fell due in the meantime. */
async function measure({ call, once }: Read, tally: Tally): Promise<Figures> {
  tally.update();
  const from = tally.fired;
  const start = now();
  const took: number[] = [];
  do took.push(await timed(call));
  while (!once && took.length < REPEATS && now() - start < TIME_PER_READ);
  const due = ((now() - tally.load.start) * tally.load.count) / 1000;
  await until("the fires that fell due", () => (tally.update(), tally.fired > due), { patience: 60_000 });
  return { "median, ms": median(took), [SLOWEST]: Math.max(...took), [LATEST]: tally.percentiles(from).max };
}

export function pages(options: Options): Promise<Target[]> {
  return scoped(async (defer) => {
    const { count = 100_000, history = 50 * count, rate = 100 } = options;
    const store = await newStore("postgres");
    defer(() => store.drop());
    const log = new FireLog();
    const cluster = new Cluster({ options, log, defer });

    const setter = await cluster.startScheduler(store.url, ["--standby"]);
    await setter.client.calendars.put("holidays", { dates: ["2099-01-01"] });
    await putMany(setter.client, count, (i) => variedJob(i, `group-${i % GROUPS}`));
    await setter.process.kill("SIGTERM");
    const each = Math.ceil(history / count);
    console.error(`Loading ${format(each * count)} runs`);
    await loadHistory(store.url, each);
    await store.tidy();

    const node = await cluster.startScheduler(store.url);
    await cluster.startExecutor(node, { tasks: "inside/varied-tasks.js", tuned: false });
    const bulkCalls = bulkCallsOf(node.client, count);
    const reads = choose([...(await readsOf(node.client)), ...bulkCalls], options.only);
    const load = { first: 0, count: rate, start: Math.ceil(now() + 3000), seconds: LONGEST_LOAD };
    const tally = new Tally(load, log);
    await putLoad(node.client, load);
    await sleepUntil(load.start + 2000);

    const baseline = await measure({ name: "", call: () => sleep(2000) }, tally);
    const rows = new Map<string, Figures>();
    await cluster.toggleProfile();
    for (const read of reads) {
      const figures = await measure(read, tally);
      rows.set(read.name, { ...figures, [PEAK]: memoryOf([node.process.pid], "VmHWM") });
      progress(read.name, rows.get(read.name)!);
    }
    await cluster.toggleProfile();
    const latest = Math.max(...[...rows.values()].map((figures) => figures[LATEST]!));
    rows.set("with nothing being read", { [LATEST]: baseline[LATEST]! });
    printFigures(`Reads of ${format(count)} jobs and ${format(each * count)} runs, beside ${rate} fires/s`, rows);
    const inBulk = bulkCalls.map(({ name }) => rows.get(name)).filter((figures) => figures !== undefined);
    const most = (figure: string): number =>
      inBulk.length > 0 ? Math.max(...inBulk.map((figures) => figures[figure]!)) : NaN;
    return [
      { name: "The latest fire during any call, ms", value: latest, must: LATE, atMost: true },
      { name: "The latest fire during the bulk calls, ms", value: most(LATEST), must: 50, atMost: true },
      { name: "The node's peak after the bulk calls, MB", value: most(PEAK), must: 400, aim: 250, atMost: true },
    ];
  });
}

import { startScheduler } from "carillon";
import { loadIdleJobs } from "../harness/bulk.js";
import { checkRuns, isSettled, putLoad } from "../harness/carillon.js";
import { Cluster } from "../harness/cluster.js";
import { scoped } from "../harness/contender.js";
import { FireLog, Tally } from "../harness/fires.js";
import type { Options } from "../harness/options.js";
import { compare, type Figures, format, type Target } from "../harness/report.js";
import { newStore, type Store } from "../harness/stores.js";
import { now, sleep, sleepUntil, until } from "../harness/time.js";
import { memoryOf, meterCpu } from "../harness/usage.js";

const DUE = 100;
/** For the compiler and the collector to finish what the start set off. */
const SETTLING = 5000;

function startAndIdle(store: Store, first: number, options: Options): Promise<Figures> {
  return scoped(async (defer) => {
    const { seconds = 20 } = options;
    const setter = await startScheduler({ store: store.url, standby: true });
    const load = { first, count: DUE, start: Math.ceil(now() + 2000) };
    await putLoad(setter, load).finally(() => setter.stop());
    await sleepUntil(load.start);

    const log = new FireLog();
    const tally = new Tally(load, log);
    const cluster = new Cluster({ options, log, defer });
    const startedAt = now();
    const node = await cluster.startScheduler(store.url);
    const listeningAt = now();
    await cluster.startExecutor(node);
    await until("the due triggers to fire", () => log.unread >= DUE);
    await until("the results to be recorded", () => isSettled(node.client));
    await checkRuns(node.client, load);

    await sleep(SETTLING);
    await cluster.toggleProfile();
    const readCpu = meterCpu({ ...cluster.roles, ...store.roles });
    await sleep(seconds * 1000);
    const idle = Object.entries(readCpu()).map(([role, time]) => [`idle ${role} CPU, %`, (100 * time) / seconds]);
    const memory = memoryOf([node.process.pid], "VmHWM");
    await cluster.toggleProfile();
    // In good order, so that the next run does not wait for this node's lease to end.
    await node.process.kill("SIGTERM");
    tally.update();
    return {
      "listening, s": (listeningAt - startedAt) / 1000,
      "first fire, s": (load.start + tally.percentiles().min - startedAt) / 1000,
      "scheduler's peak, MB": memory,
      ...Object.fromEntries(idle),
    };
  });
}

export function stored(options: Options): Promise<Target[]> {
  return scoped(async (defer) => {
    const { count = 1_000_000 } = options;
    const store = await newStore("postgres");
    defer(() => store.drop());
    const setter = await startScheduler({ store: store.url, standby: true });
    await loadIdleJobs(store.url, setter, count).finally(() => setter.stop());
    await store.tidy();

    const name = `${format(count)} stored triggers`;
    let run = 0;
    const medians = await compare(name, [{ name }], options, () => startAndIdle(store, DUE * run++, options));
    const limits = { "first fire, s": 3, "scheduler's peak, MB": 300, "idle scheduler CPU, %": 2 };
    return Object.entries(limits).map(([figure, must]) => {
      return { name: `${name}: ${figure}`, value: medians.get(name)![figure]!, must, atMost: true };
    });
  });
}

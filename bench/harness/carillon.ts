import type { Api, JobInput } from "carillon";
import { keyOf } from "../inside/keys.js";
import { Cluster, type Node } from "./cluster.js";
import type { Contender, Keys, Setting } from "./contender.js";
import { firesIn, firstDue, type Load } from "./fires.js";
import type { StoreName } from "./options.js";
import type { Figures } from "./report.js";
import { newStore, selectNumber } from "./stores.js";
import { until } from "./time.js";

const PUT_BATCH = 10_000;
/** What the task "logging" writes. Reading a log takes a call for each run, so only some are read. */
const LOG_LINES = 20;
const LOGS_CHECKED_EVERY = 200;

/** The share of a load's runs that retention has not deleted by its end. */
export const KEPT = "history kept, %";

export const CARILLON: Record<StoreName, string> = {
  postgres: "Carillon",
  mariadb: "Carillon, MariaDB",
  sqlite: "Carillon, SQLite",
  memory: "Carillon, memory",
};

export async function putMany(api: Api, count: number, job: (index: number) => JobInput): Promise<void> {
  for (let from = 0; from < count; from += PUT_BATCH) {
    await api.jobs.put(Array.from({ length: Math.min(PUT_BATCH, count - from) }, (_, i) => job(from + i)));
  }
}

export function putLoad(api: Api, load: Load, task = "probe"): Promise<void> {
  const when = load.seconds ? { every: "1s", repeat: load.seconds - 1 } : { every: "1h" };
  return putMany(api, load.count, (index) => ({
    name: String(load.first + index),
    task,
    triggers: [{ ...when, startAt: new Date(firstDue(load, index)).toISOString() }],
  }));
}

export async function isSettled(api: Api): Promise<boolean> {
  return (await api.runs.list({ state: ["pending", "running"], limit: 1 })).items.length === 0;
}

/** The load as one-offs of a task. */
async function scheduleLoad(api: Api, task: string, { first, count, start }: Load, keys: Keys): Promise<void> {
  const at = new Date(start).toISOString();
  for (let from = first; from < first + count; from += PUT_BATCH) {
    const schedules = Array.from({ length: Math.min(PUT_BATCH, first + count - from) }, (_, i) => from + i);
    await api.runs.schedule(
      task,
      schedules.map((schedule) => ({ at, data: { schedule, key: keyOf(schedule, keys) } })),
    );
  }
}

export async function* everyItem<Item>(
  list: (page: { limit: number; cursor: string | undefined }) => Promise<{ items: Item[]; cursor: string | null }>,
): AsyncGenerator<Item> {
  let cursor: string | undefined;
  do {
    const page = await list({ limit: 1000, cursor });
    yield* page.items;
    cursor = page.cursor ?? undefined;
  } while (cursor);
}

export async function checkRuns(api: Api, load: Load, task = "probe"): Promise<void> {
  const fires = new Set<string>();
  const from = new Date(load.start).toISOString();
  const expected = task === "failing" ? "failed" : "succeeded";
  const runs = everyItem((page) => api.runs.list({ ...page, task, from }));
  for await (const { id, job, scheduledAt, state, attempt } of runs) {
    const fire = `${job ?? id} ${scheduledAt}`;
    if (fires.has(fire)) throw new Error(`The history has two runs for ${fire}`);
    if (state !== expected || attempt !== 1) throw new Error(`Run ${id} is ${state}, at attempt ${attempt}`);
    if (task === "logging" && fires.size % LOGS_CHECKED_EVERY === 0) {
      const { length } = await api.runs.logs(id);
      if (length !== LOG_LINES) throw new Error(`Run ${id} has ${length} of its ${LOG_LINES} lines of log`);
    }
    fires.add(fire);
  }
  if (fires.size !== firesIn(load)) throw new Error(`The history has ${fires.size} of ${firesIn(load)} fires`);
}

/** Retention has deleted most runs, but the counters were written in the same transactions as they were. */
async function checkCounters(url: string, load: Load, earlier: number): Promise<Figures> {
  const fires = firesIn(load);
  const counted = (await selectNumber(url, "SELECT SUM(succeeded) FROM carillon_counters")) - earlier;
  if (counted !== fires) throw new Error(`${counted} of ${fires} fires were recorded`);
  const kept = await selectNumber(url, `SELECT COUNT(*) FROM carillon_runs WHERE scheduled_at >= ${load.start}`);
  return { [KEPT]: (100 * kept) / fires };
}

function retentionFlags({ keepSeconds, options }: Setting): string[] {
  if (!keepSeconds) return [];
  return options.keepRuns ? ["--max-runs-per-job", String(options.keepRuns)] : ["--max-age", `${keepSeconds}s`];
}

interface Variant {
  nodeCount?: number;
  /** One of inside/tasks.js. */
  task?: string;
  /** A load is one-offs, and not jobs. */
  oneOffs?: boolean;
  /** Whether the executor has the concurrency of --concurrency, and not its default. */
  tuned?: boolean;
}

export function carillon(
  storeName: StoreName = "postgres",
  { nodeCount = 1, task = "probe", oneOffs = false, tuned = true }: Variant = {},
): Contender {
  return {
    name: nodeCount === 1 ? CARILLON[storeName] : `Carillon, ${nodeCount} nodes`,
    likelyRate: 30_000,
    async start(setting) {
      const store = await newStore(storeName);
      setting.defer(() => store.drop());
      const cluster = new Cluster(setting);
      const startNode = (): Promise<Node> =>
        storeName === "memory"
          ? cluster.startEmbedded(store.url)
          : cluster.startScheduler(store.url, retentionFlags(setting));
      const node = await startNode();
      for (let i = 1; i < nodeCount; i++) await startNode();
      if (storeName !== "memory") await cluster.startExecutor(node, { nodes: nodeCount, tuned });
      const { client } = node;
      await until("the nodes to share the shards evenly", async () => {
        const shares = (await client.nodes.list()).map(({ shards }) => shards.length);
        return shares.length === nodeCount && shares.every((share) => share > 0 && share === shares[0]);
      });
      return {
        store,
        roles: cluster.roles,
        add: (load) => (oneOffs ? scheduleLoad(client, task, load, setting.keys!) : putLoad(client, load, task)),
        isSettled: () => isSettled(client),
        checkHistory: (load, earlier) =>
          setting.keepSeconds
            ? checkCounters(store.url, load, earlier)
            : checkRuns(client, load, task).then(() => ({})),
        runParent: async (data) =>
          Number((await client.runs.wait(await client.runs.schedule("parent", { data }))).result),
        toggleProfile: () => cluster.toggleProfile(),
      };
    },
  };
}

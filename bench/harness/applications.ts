/** Applications that schedule work for themselves: a process that runs the tasks, and perhaps a second that calls. */
import { type Ask, whenReady } from "./ask.js";
import { checkRuns, everyItem, isSettled } from "./carillon.js";
import { Cluster } from "./cluster.js";
import type { Running, Setting } from "./contender.js";
import type { Options } from "./options.js";
import { GRAPHILE, isChosen, script, startProgram } from "./peers.js";
import { newStore } from "./stores.js";
import { until } from "./time.js";

/** The caller is the node that owns the runs, or in another process: a node, `connect({ store })` or `connect({ url })`. */
export type Way = "owner" | "node" | "store" | "http";

/** The commands of inside/callers.js, which make runs that are due at once, and two that only store something. */
export type Call = "single" | "transaction" | "batches" | "later" | "put";

export interface RunningApplication extends Pick<Running, "store" | "roles" | "isSettled" | "toggleProfile"> {
  /** Reaches the caller. */
  ask: Ask;
  /** Throws unless the store holds just what this many of these calls should have left. */
  checkStore?(call: Call, count: number): Promise<void>;
}

export interface Application {
  name: string;
  start(setting: Setting): Promise<RunningApplication>;
}

export function carillonApplication(way: Way, name: string): Application {
  return {
    name,
    async start(setting) {
      const store = await newStore("postgres");
      setting.defer(() => store.drop());
      const cluster = new Cluster(setting);
      const owner = await cluster.startApplicationNode("scheduler", store.url, "owner");
      const { client } = owner;
      await until("the node to own the shards", async () => (await client.nodes.list())[0]?.shards.length);
      let caller = owner.process;
      if (way === "node") caller = (await cluster.startApplicationNode("caller", store.url, way)).process;
      else if (way !== "owner") caller = cluster.startApplication("caller", store.url, way, owner.url);
      return {
        store,
        roles: cluster.roles,
        ask: await whenReady(caller),
        isSettled: () => isSettled(client),
        toggleProfile: () => cluster.toggleProfile(),
        async checkStore(call, count) {
          if (call !== "put" && call !== "later") return checkRuns(client, { first: 0, count, start: 0 }, "called");
          const stored: string[] = [];
          if (call === "put") {
            for await (const job of everyItem((page) => client.jobs.list(page))) stored.push(job.name);
          } else {
            for await (const run of everyItem((page) => client.runs.list({ ...page, state: ["pending"] }))) {
              stored.push(run.id);
            }
          }
          if (stored.length !== count || new Set(stored).size !== count) {
            throw new Error(`${count} calls stored ${stored.length} items, of which ${new Set(stored).size} differ`);
          }
        },
      };
    },
  };
}

/** graphile-worker, if --peers asks for it. */
export function graphileApplication(caller: "same process" | "another process", options: Options): Application[] {
  if (!isChosen(GRAPHILE, options)) return [];
  const command = script("graphile-worker")(options);
  const start = async (setting: Setting): Promise<RunningApplication> => {
    const store = await newStore("postgres");
    setting.defer(() => store.drop());
    const worker = await startProgram([...command, "notified"], store.url, setting);
    const other = caller === "another process" && (await startProgram([...command, "caller"], store.url, setting));
    return {
      store,
      roles: { scheduler: [worker.pid], ...(other && { caller: [other.pid] }) },
      ask: (other || worker).ask,
      isSettled: async () => (await worker.ask("settled")) === "true",
    };
  };
  return [{ name: GRAPHILE, start }];
}

import type { Page } from "playwright-core";
import { runCli } from "../../../tests/support/process.js";
import { Cluster, TOKEN } from "../../harness/cluster.js";
import { scoped } from "../../harness/contender.js";
import { FireLog } from "../../harness/fires.js";
import { choose, type Options } from "../../harness/options.js";
import { format, median, printTable, type Target } from "../../harness/report.js";
import { newStore } from "../../harness/stores.js";
import { timed } from "../../harness/time.js";
import { BROWSER_CASES, openDashboard } from "./browser.js";
import { CALL_CASES } from "./calls.js";
import { type Case, type Scene, type Way, WAYS } from "./case.js";
import { COMPOSING_CASES } from "./composing.js";
import { FIRING_CASES } from "./firing.js";
import { INTEGRATION_CASES } from "./integrations.js";
import { startNodeFor } from "./node.js";

/** How much longer ten times the size may take. Indexes and caches make it somewhat more than ten. */
const GROWTH = { linear: 15, flat: 3 };
/** Milliseconds. A step up to less than this says more about the machine than about the code. */
const NOISE = 100;

function waysOf({ ways, call, ...own }: Case): Way[] {
  return ways ?? WAYS.filter((way) => ({ library: call, store: call, http: call, handler: call, ...own })[way]);
}

async function timeOnce(each: Case, way: Way, scene: Scene, page?: Page): Promise<number> {
  if (way === "browser") return each.browser!(scene, page!);
  if (way === "firing" || way === "transaction" || way === "dev") return each[way]!(scene);
  if (way !== "command") return timed(() => each.call!(scene));
  const args = await each.command!(scene);
  return timed(async () => {
    const { code, stderr } = await runCli(args, { env: { CARILLON_URL: scene.url, CARILLON_TOKEN: TOKEN } });
    if (code !== 0) throw new Error(stderr.slice(0, 500));
  });
}

/** Gives the times of each case at each size. The cases share a store, which is set up as the first says. */
function timeSizes(cases: Case[], way: Way, sizes: number[], options: Options): Promise<number[][]> {
  const { executors = way === "firing" ? 1 : 0, prepare } = cases[0]!;
  return scoped(async (defer) => {
    const store = await newStore(options.store?.[0] ?? "postgres");
    defer(() => store.drop());
    const setting = { options, log: new FireLog(), defer };
    const cluster = new Cluster(setting);
    const node = await startNodeFor(way, store.url, cluster, setting);
    for (let i = 0; i < executors; i++) {
      await cluster.startExecutor(node, { tasks: "inside/varied-tasks.js", tuned: false });
    }
    const page = way === "browser" ? await openDashboard(node.url, setting) : undefined;
    const results = cases.map((): number[] => []);
    for (const [i, size] of sizes.entries()) {
      const scene = {
        api: node.client,
        url: node.url,
        store: store.url,
        defer,
        size,
        group: `group-${i}`,
        log: setting.log,
      };
      await prepare?.(scene);
      const isLargest = i === sizes.length - 1;
      if (isLargest) await cluster.toggleProfile();
      for (const [c, each] of cases.entries()) results[c]!.push(await timeOnce(each, way, scene, page));
      if (isLargest) await cluster.toggleProfile();
    }
    return results;
  });
}

export async function wide(options: Options): Promise<Target[]> {
  const { count = 100_000, runs = 1, only = [] } = options;
  const ways = WAYS.filter((way) => only.includes(way));
  const names = only.filter((word) => !ways.some((way) => way === word));
  const rows: (string | number | undefined)[][] = [];
  let flagged = 0;
  const chosen = choose(
    [...CALL_CASES, ...FIRING_CASES, ...COMPOSING_CASES, ...INTEGRATION_CASES, ...BROWSER_CASES],
    names,
  );
  const batches = [
    ...chosen.filter((each) => !each.browser).map((each) => [each]),
    chosen.filter((each) => each.browser),
  ];
  for (const cases of batches.filter((some) => some.length > 0)) {
    const first = cases[0]!;
    const smallest = Math.ceil((count * first.share) / 100);
    const sizes = first.share === 0 ? [1, 1, 1] : [smallest, 10 * smallest, 100 * smallest];
    for (const way of waysOf(first).filter((way) => ways.length === 0 || ways.includes(way))) {
      try {
        const rounds: number[][][] = [];
        for (let run = 0; run < runs; run++) rounds.push(await timeSizes(cases, way, sizes, options));
        for (const [c, { name, flat }] of cases.entries()) {
          const took = sizes.map((_, i) => median(rounds.map((round) => round[c]![i]!)));
          const limit = flat ? GROWTH.flat : GROWTH.linear;
          const grows = [1, 2].some((i) => took[i]! > NOISE && took[i]! > limit * took[i - 1]!);
          flagged += Number(grows);
          const perSecond = flat ? undefined : (1000 * sizes[2]!) / took[2]!;
          rows.push([name, way, sizes[2], ...took, took[2]! / took[1]!, perSecond, grows ? "GROWS TOO FAST" : ""]);
          console.error(`${name}, ${way}: ${took.map(format).join("; ")} ms`);
        }
      } catch (error) {
        // One broken case should not cost the figures of all the others.
        process.exitCode = 1;
        for (const { name } of cases) rows.push([name, way, sizes[2], ...Array<undefined>(5), "FAILED"]);
        console.error(`${first.name}, ${way}, failed: ${String(error)}`);
      }
    }
  }
  printTable(
    "Every feature at three sizes",
    ["", "way", "N", "N/100, ms", "N/10, ms", "N, ms", "last step", "per s", ""],
    rows,
  );
  return [{ name: "Features that grow faster than their input", value: flagged, must: 0, atMost: true }];
}

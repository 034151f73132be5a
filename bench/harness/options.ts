import { type Command, InvalidArgumentError, Option } from "commander";

export const STORES = ["postgres", "mariadb", "sqlite", "memory"] as const;
export type StoreName = (typeof STORES)[number];

/** A size that is left out is the workload's own. */
export interface Options {
  peers?: true | string[];
  runs?: number;
  store?: StoreName[];
  count?: number;
  rate?: number;
  seconds?: number;
  history?: number;
  only?: string[];
  uncapped?: true;
  keepRuns?: number;
  concurrency: number;
  lead?: number;
  profile?: string;
  peerNode?: string;
}

function whole(text: string): number {
  const number = Number(text.replaceAll(/[,_]/g, ""));
  if (!Number.isSafeInteger(number) || number < 1) throw new InvalidArgumentError("It must be a whole number from 1.");
  return number;
}

const list = (text: string): string[] => text.split(",");

function stores(text: string): string[] {
  if (text === "all") return [...STORES];
  if (list(text).every((name) => STORES.some((store) => store === name))) return list(text);
  throw new InvalidArgumentError(`The stores are ${STORES.join(", ")}.`);
}

export function withOptions(command: Command): Command {
  return command
    .option("--peers [names]", "also run the peers: all, or some of quartz,bullmq,graphile-worker,pg-boss", list)
    .option("--runs <n>", "times to run each contender (default: 1, or 5 with --peers)", whole)
    .option(
      "--store <names>",
      `burst, children, limits and wide: all, or some of ${STORES.join(",")} (default: postgres)`,
      stores,
    )
    .option(
      "--count <n>",
      "triggers in burst, tasks, nodes and stored; children; one-offs in limits; runs or jobs in calls; jobs in pages; the largest size in wide",
      whole,
    )
    .option("--rate <n>", "fires a second; in max-rate, where Carillon's search starts", whole)
    .option("--seconds <n>", "how long a steady load, or an idle or cron measurement, lasts", whole)
    .option("--history <n>", "pages: stored runs", whole)
    .option(
      "--only <names>",
      "burst, calls, tasks, wide, pages, limits and cron: the cases whose names contain one of these; wide: also ways",
      list,
    )
    .option("--uncapped", "give the slower peers the full burst too")
    .option("--keep-runs <n>", "steady loads: have retention go by runs per job, not by age", whole)
    .option("--concurrency <n>", "of Carillon's executor", whole, 5000)
    .option(
      "--lead <seconds>",
      "from the start of set-up to the first fire (default: from how long set-up has taken)",
      whole,
    )
    .option("--profile <folder>", "write V8 CPU profiles of Carillon's processes, for the timed part alone")
    .addOption(
      new Option("--peer-node <path>", "Node 22 or later, for the peers, and for Carillon in calls").env(
        "BENCH_PEER_NODE",
      ),
    );
}

/** The cases that --only asks for. */
export function choose<Case extends { name: string }>(cases: Case[], only: string[] = []): Case[] {
  const matches = ({ name }: Case, word: string): boolean => name.toLowerCase().includes(word.toLowerCase());
  const unknown = only.find((word) => !cases.some((each) => matches(each, word)));
  if (unknown) throw new Error(`No case has "${unknown}" in its name:\n${cases.map(({ name }) => name).join("\n")}`);
  return cases.filter((each) => only.length === 0 || only.some((word) => matches(each, word)));
}

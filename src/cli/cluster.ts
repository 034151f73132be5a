import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import { apiCommand, type Call, found, withApi } from "./kit/api.js";
import { addNoun, wholeNumber } from "./kit/command.js";
import { brief, listing, time } from "./kit/output.js";

const TASKS_SHOWN = 80;

async function listExecutors({ api, show }: Call<object>): Promise<void> {
  const executors = await api.executors.list();
  await show(executors, () =>
    listing(executors, "No executors.", {
      POOL: (each) => each.pool,
      EXECUTOR: (each) => each.label,
      ID: (each) => each.id,
      LABELS: (each) => each.labels.join(", ") || undefined,
      STATE: (each) => each.state,
      LOAD: (each) => `${each.load}/${each.concurrency}`,
      ADDRESS: (each) => each.address,
      "TASKS OR ERROR": (each) => each.error ?? brief(each.tasks.join(", "), TASKS_SHOWN),
    }),
  );
}

async function listNodes({ api, show }: Call<object>): Promise<void> {
  const nodes = await api.nodes.list();
  await show(nodes, () =>
    listing(nodes, "No nodes.", {
      ID: (node) => node.id,
      NAME: (node) => node.label,
      STATE: (node) => node.state,
      SHARDS: (node) => node.shards.length,
      EXECUTORS: (node) => node.executors,
      ADDRESS: (node) => node.address,
      VERSION: (node) => node.version,
      "ZONE RULES": (node) => node.zoneRules,
      STARTED: (node) => time(node.startedAt),
    }),
  );
}

async function listLosses(kind: "node" | "executor", { api, flags, show }: Call<{ minutes?: number }>): Promise<void> {
  const losses = (await api.cluster.losses({ minutes: flags.minutes })).filter((each) => each.kind === kind);
  await show(losses, () =>
    listing(losses, `No ${kind} was lost.`, {
      ...(kind === "executor" && { POOL: (each) => each.pool }),
      NAME: (each) => each.label,
      ID: (each) => each.id,
      "LAST SEEN": (each) => time(each.seenAt),
    }),
  );
}

function addLostCommand(noun: Command, kind: "node" | "executor"): void {
  apiCommand(noun, "lost", `list ${kind}s that were killed, frozen or cut off, and have not come back`, [
    `carillon ${kind}s lost --minutes 60`,
  ])
    .option("--minutes <n>", "how far to look back, up to 31 days (default: 1440)", wholeNumber)
    .action(withApi<{ minutes?: number }>((call) => listLosses(kind, call)));
}

async function switchNode(verb: "standby" | "activate", { api, args: [text], show }: Call<object>): Promise<void> {
  const nodes = await api.nodes.list();
  const meant = nodes.filter(({ id, label, state }) => id === text || (label === text && state !== "silent"));
  if (meant.length > 1) {
    const ids = meant.map((node) => node.id).join(", ");
    throw new CarillonError("conflict", `several nodes are named "${text}"; give one of their ids: ${ids}`);
  }
  const { id, label } = found(meant[0] ?? null, `node "${text}"`);
  await api.nodes[verb](id);
  await show(
    { id, standby: verb === "standby" },
    () => `Told ${label} to ${verb === "standby" ? "stand by" : "start firing"}`,
  );
}

export function addClusterCommands(program: Command): void {
  const executors = addNoun(program, "executors", "list the executor processes");
  apiCommand(executors, "list", "list executors, with their load", ["carillon executors"]).action(
    withApi(listExecutors),
  );
  addLostCommand(executors, "executor");

  const nodes = addNoun(program, "nodes", "list the scheduler processes, and put them in or out of standby");
  apiCommand(nodes, "list", "list nodes, with their shards", ["carillon nodes"]).action(withApi(listNodes));
  addLostCommand(nodes, "node");
  for (const [verb, description] of [
    ["standby", "make a node, given by id or name, hand its shards to the others"],
    ["activate", "end a node's standby"],
  ] as const) {
    apiCommand(nodes, `${verb} <node>`, description, [`carillon nodes ${verb} scheduler-1`]).action(
      withApi((call) => switchNode(verb, call)),
    );
  }
}

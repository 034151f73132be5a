import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import * as library from "carillon";
import { benchFile } from "../harness/cluster.js";
import { choose, type Options } from "../harness/options.js";
import { isChosen, javaCommand, QUARTZ } from "../harness/peers.js";
import { compare, ratio, type Target } from "../harness/report.js";
import { now } from "../harness/time.js";
import { variedCron } from "../harness/varied.js";

// Bound once, so that the loader's look-up of an import is not timed with each call.
const { nextFireTimes } = library;

interface Case {
  trigger: { cron: string; timeZone?: string };
  after: number;
  calls: number;
  last: number;
  /** Whether Quartz must give the same last answer. Around clock changes its rules are not Carillon's. */
  agreed: boolean;
}

function readCases(): Case[] {
  const lines = readFileSync(benchFile("../tests/time/fixtures/cron.jsonl"), "utf8").trim().split("\n");
  return lines.flatMap((line) => {
    const { trigger, after, expect } = JSON.parse(line) as Pick<Case, "trigger"> & { after: string; expect: string[] };
    // Quartz's CronExpression knows nothing of a trigger's bounds.
    const last = "startAt" in trigger || "endAt" in trigger ? undefined : expect.at(-1);
    return last
      ? [{ trigger, after: Date.parse(after), calls: expect.length, last: Date.parse(last), agreed: true }]
      : [];
  });
}

function variedCases(count: number): Case[] {
  return Array.from({ length: count }, (_, i) => {
    const each = { trigger: variedCron(i), after: Date.UTC(2027, 0) + i * 1_000_003, calls: 8, last: 0, agreed: false };
    each.last = together(each);
    return each;
  });
}

// The library keeps 10,000 parsed expressions, so of the larger set it must parse each again in every round.
const SETS = [
  { name: "fixture", read: readCases },
  { name: "varied, 5,000", read: () => variedCases(5000) },
  { name: "varied, 20,000", read: () => variedCases(20_000) },
];

function oneByOne({ trigger, after, calls }: Case): number {
  for (let i = 0; i < calls; i++) after = nextFireTimes(trigger, { after, count: 1 })[0]!.getTime();
  return after;
}

function together({ trigger, after, calls }: Case): number {
  return nextFireTimes(trigger, { after, count: calls })[calls - 1]!.getTime();
}

function measure(cases: Case[], seconds: number, lastOf: (each: Case) => number): number {
  let calls = 0;
  const start = now();
  do {
    for (const each of cases) {
      if (lastOf(each) !== each.last) throw new Error(`Wrong answer for ${each.trigger.cron}`);
      calls += each.calls;
    }
  } while (now() - start < seconds * 1000);
  return (calls * 1000) / (now() - start);
}

function measureQuartz(cases: Case[], seconds: number): number {
  const [java, ...args] = javaCommand("QuartzCron", String(seconds));
  const lines = cases.map(({ trigger, after, calls, last, agreed }) => [
    trigger.cron,
    trigger.timeZone ?? "UTC",
    after,
    calls,
    agreed ? last : "",
  ]);
  return Number(execFileSync(java, args, { input: lines.map((fields) => fields.join("\t")).join("\n") }));
}

async function compareOn(set: string, cases: Case[], options: Options): Promise<Target[]> {
  const { seconds = 3 } = options;
  const warm = (lastOf: (each: Case) => number) => (): number => {
    measure(cases, seconds, lastOf);
    return measure(cases, seconds, lastOf);
  };
  const ours = [
    { name: "Carillon, a call for each time", run: warm(oneByOne) },
    { name: "Carillon, a call for each case", run: warm(together) },
  ];
  const theirs = isChosen(QUARTZ, options) ? [{ name: QUARTZ, run: () => measureQuartz(cases, seconds) }] : [];
  const title = `Next fire times of ${cases.length} zoned cron cases (${set})`;
  const medians = await compare(title, [...ours, ...theirs], options, async ({ run }) => ({ "times/s": run() }));
  return ours.map(({ name }) => {
    return {
      name: `Cron (${set}), times/s: ${name} ÷ Quartz`,
      value: ratio(medians, "times/s", name, QUARTZ),
      must: 2,
      aim: 10,
    };
  });
}

export async function cron(options: Options): Promise<Target[]> {
  const targets: Target[] = [];
  for (const { name, read } of choose(SETS, options.only)) targets.push(...(await compareOn(name, read(), options)));
  return targets;
}

import { describe, expect, it } from "vitest";
import { check } from "../../chaos/check/index.js";
import { type Act, type Fault, type History, NODES } from "../../chaos/history.js";
import type { JobInput, Run } from "../../src/index.js";

const iso = (time: number) => new Date(time).toISOString();
const write = (time: number) => ({ sent: time, acknowledged: time });
const fault = (kind: string, from: number, until: number, nodes = NODES): Fault => ({
  kind,
  target: "",
  from,
  until,
  severs: kind.startsWith("cut") ? nodes.map((node) => [node, 0]) : [],
  obstructs: nodes.map((node) => [node, 0]),
});

/** Adds a run that succeeded at once, and what its task did. */
function addRun(h: History, job: string | null, time: number, more: Partial<Run> = {}) {
  const [id, fence, executor] = [`${job}-${h.runs.length}`, time + h.runs.length, "e"];
  const times = { startedAt: iso(time), finishedAt: iso(time + 100) };
  const attempts = [{ attempt: 1, state: "succeeded", executor, fence, ...times }];
  const fixed = { trigger: "main", origin: "trigger", state: "succeeded", missed: 0, attempt: 1, result: id };
  h.runs.push({ id, job, scheduledAt: iso(time), executor, attempts, ...times, ...fixed, ...more } as Run);
  const act = { runId: id, attempt: 1, fence, executor, data: { revision: 1 }, upstream: {} };
  h.acts.push({ ...act, start: time, end: time + 100, outcome: "succeeded", result: id });
}

/** A faultless history of one job, with runs at 10, 20, 30 and 40 s. `spoil` is given the second of them. */
function verdict(spoil: (h: History, run: Run, act: Act) => unknown, policy: Partial<JobInput> = {}) {
  const h: History = {
    jobs: [{ name: "job", triggers: [{ name: "main" }], ...policy }],
    series: [{ job: "job", trigger: "main", anchor: 0, period: 10_000, began: write(5000) }],
    lives: [{ id: "e", slot: 0, began: 0 }],
    until: 45_000,
    oneOffPolicy: {},
    runs: [],
    acts: [],
    faults: [],
    pauses: [],
    revisions: [],
    oneOffs: [],
    manualRuns: [],
    cancelled: [],
  };
  for (const time of [10_000, 20_000, 30_000, 40_000]) addRun(h, "job", time);
  spoil(h, h.runs[1]!, h.acts[1]!);
  return [...new Set(check(h).map(({ kind }) => kind))];
}

function end(run: Run, state: Run["state"], at = 26_000) {
  run.state = run.attempts.at(-1)!.state = state;
  run.finishedAt = run.attempts.at(-1)!.finishedAt = iso(at);
}

function forget(h: History, index: number) {
  h.runs.splice(index, 1);
  h.acts.splice(index, 1);
}

function tryAgain(h: History, run: Run, act: Act) {
  run.attempts.push({
    ...run.attempts[0]!,
    attempt: 2,
    fence: act.fence + 1,
    startedAt: iso(26_000),
    finishedAt: iso(26_100),
  });
  h.acts.push({ ...act, attempt: 2, fence: act.fence + 1, start: 26_000, end: 26_100 });
}

type Case = [name: string, kind: string, spoil: Parameters<typeof verdict>[0], policy?: Partial<JobInput>];

describe("the checker", () => {
  it("passes a faultless history", () => expect(verdict(() => {})).toEqual([]));

  it.each<Case>([
    ["a missing first instant", "lost", (h) => forget(h, 0)],
    ["a missing instant", "lost", (h) => forget(h, 1)],
    ["a missing last instant", "lost", (h) => forget(h, 3)],
    ["an instant with two runs", "doubled", (h) => addRun(h, "job", 20_000), { overlap: "allow" }],
    ["a run that is off the schedule", "wrong", (h) => addRun(h, "job", 35_500)],
    ["a task that ran twice", "doubled", (h, _, act) => h.acts.push({ ...act, start: 21_000, end: 21_100 })],
    ["a task with no record", "doubled", (h, _, act) => h.acts.push({ ...act, runId: "unknown" })],
    ["a success that never ran", "lost", (h) => h.acts.splice(1, 1)],
    ["a result that differs", "wrong", (_, run) => (run.result = "another")],
    ["a failure recorded as a success", "wrong", (_, __, act) => (act.outcome = "failed")],
    ["an early start", "wrong", (_, __, act) => (act.start = 15_000)],
    ["an overlap", "overlapping", (_, __, act) => (act.end = 30_050)],
    ["a falling fence", "wrong", (_, run, act) => (act.fence = run.attempts[0]!.fence = 1)],
    ["a run that never ends", "stuck", (_, run) => (run.state = "running")],
    ["a start minutes late", "stuck", (_, __, act) => (act.start = act.end = 200_000), { overlap: "allow" }],
    ["an ignored timeout", "wrong", () => {}, { timeout: "50ms" }],
    ["a timeout that came early", "wrong", (_, run) => end(run, "timed-out"), { timeout: "500ms" }],
    ["a cancellation that nobody asked for", "wrong", (_, run) => end(run, "cancelled")],
    [
      "a skip under another policy",
      "lost",
      (h, run) => (h.acts.splice(1, 1), Object.assign(run, { state: "skipped", attempts: [] })),
    ],
    ["a success tried again", "doubled", tryAgain, { recover: true }],
    ["a retry left out", "lost", (_, run, act) => end(run, (act.outcome = "failed")), { retry: { maxAttempts: 2 } }],
    ["a misfire with no cause", "lost", (h, run) => ((run.missed = 1), forget(h, 0))],
    ["a run in a pause", "wrong", (h) => h.pauses.push({ job: "job", paused: write(15_000), resumed: write(25_000) })],
    ["stale data", "wrong", (h) => h.revisions.push({ job: "job", revision: 2, put: write(15_000) })],
    ["vanished one-off work", "lost", (h) => h.oneOffs.push({ key: "key", at: 0, ids: ["id"] })],
    ["a vanished manual run", "lost", (h) => h.manualRuns.push("id")],
    [
      "a missing part",
      "lost",
      (h) => h.runs.forEach((run) => (run.part = { index: 0, total: 2 })),
      { route: "broadcast" },
    ],
    ["a dependent that never fired", "lost", (h) => h.jobs.push({ name: "next", triggers: [{ dependsOn: ["job"] }] })],
    ["a delay trigger that stopped", "stuck", () => {}, { triggers: [{ name: "main", delay: "9900ms" }] }],
  ])("reports %s as %s", (_, kind, spoil, policy) => expect(verdict(spoil, policy)).toEqual([kind]));

  it("reports a key with two runs", () => {
    const twice = (h: History) => {
      for (let i = 0; i < 2; i++) addRun(h, null, 0, { key: "key" });
      h.oneOffs.push({ key: "key", at: 0, ids: [] });
    };
    expect(verdict(twice)).toEqual(["doubled"]);
  });

  it("accepts a misfire in a pause, unless every instant is owed a run", () => {
    const paused = (h: History, run: Run) => {
      run.missed = 1;
      forget(h, 0);
      h.pauses.push({ job: "job", paused: write(6000), resumed: write(20_000) });
    };
    expect(verdict(paused)).toEqual([]);
    expect(verdict(paused, { triggers: [{ name: "main", misfire: "all" }] })).toEqual(["lost"]);
  });

  it("accepts a lost run only if its executor died first, and not long after the task had ended", () => {
    const lost = (ended: number | undefined, verdictAt: number) => (h: History, run: Run) => {
      end(run, "lost", verdictAt);
      Object.assign(h.lives[0]!, { ended, killed: true });
    };
    expect(verdict(lost(20_150, 26_000))).toEqual([]);
    expect(verdict(lost(20_150, 26_000), { recover: true })).toEqual(["lost"]);
    expect(verdict(lost(undefined, 26_000))).toEqual(["lost"]);
    expect(verdict(lost(28_000, 26_000))).toEqual(["lost"]);
    expect(verdict(lost(44_000, 50_000))).toEqual(["lost"]);
  });

  it("accepts a second attempt, or an overlap, only after the executor was long cut off from every node", () => {
    const after = (cause: Fault) => [
      ...verdict((h, run, act) => (h.faults.push(cause), tryAgain(h, run, act)), { recover: true }),
      ...verdict((h, _, act) => (h.faults.push(cause), (act.end = 30_050))),
    ];
    expect(after(fault("cut-executor-off", 20_050, 27_000))).toEqual([]);
    for (const cause of [
      fault("cut-executor-off", 20_050, 20_500),
      fault("cut-executor-off", 35_000, 42_000),
      fault("cut-link", 20_050, 40_000, [0, 1]),
      fault("freeze-executor", 20_050, 40_000),
      fault("crash-database", 20_050, 40_000),
    ]) {
      expect(after(cause)).toEqual(["doubled", "overlapping"]);
    }
  });
});

import { describe, expect, it } from "vitest";
import { check } from "../../chaos/check/index.js";
import { type Act, CONCURRENCY, type Fault, type History, INSIDE, NODES, type StepNote } from "../../chaos/history.js";
import type { JobInput, Limit, Run } from "../../src/index.js";

const allow = { overlap: "allow" } as const;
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
  const fixed = {
    group: "default",
    trigger: "main",
    origin: "trigger",
    state: "succeeded",
    missed: 0,
    attempt: 1,
    result: id,
  };
  h.runs.push({ id, job, scheduledAt: iso(time), executor, attempts, ...times, ...fixed, ...more } as Run);
  const act = { runId: id, attempt: 1, fence, executor, data: { revision: 1 }, upstream: {} };
  h.acts.push({ ...act, start: time, end: time + 100, outcome: "succeeded", result: id });
  return [h.runs.at(-1)!, h.acts.at(-1)!] as const;
}

/** A faultless history of one job, with runs at 10, 20, 30 and 40 s. `spoil` is given the second of them. */
function verdict(spoil: (h: History, run: Run, act: Act) => unknown, policy: Partial<JobInput> = {}) {
  const h: History = {
    jobs: [{ name: "job", triggers: [{ name: "main" }], ...policy }],
    series: [{ job: "job", triggers: ["main"], anchor: 0, period: 10_000, began: write(5000) }],
    lives: [{ id: "e", slot: 0, began: 0 }],
    until: 45_000,
    oneOffPolicies: { default: {} },
    taskLimits: {},
    placesTaken: [],
    replacements: [],
    committed: [],
    orders: [],
    holds: [],
    runs: [],
    parents: [],
    acts: [],
    stepNotes: [],
    faults: [],
    stalls: [],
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

/** Each task saves its fence, and is given the one before. */
function saveStates(h: History) {
  for (const [i, act] of h.acts.entries()) Object.assign(act, { data: { saves: true }, state: h.acts[i - 1]?.fence });
}

/** The runs after the second go to another. */
function killExecutor(h: History, ended: number | undefined) {
  Object.assign(h.lives[0]!, { ended, killed: true });
  h.lives.push({ id: "another", slot: 1, began: 0 });
  for (const later of h.runs.slice(2)) later.attempts[0]!.executor = "another";
  for (const later of h.acts.slice(2)) later.executor = "another";
}

function refuse(run: Run) {
  end(run, "failed");
  run.attempts[0]!.error = { name: "StoreRefused", message: "" };
}

/** The trigger is replaced at this time by one with the same instants, which has the runs from the `first` on. */
function replace(h: History, at: number, first: number) {
  h.series.push({ ...h.series[0]!, triggers: ["next"], began: write(at) });
  Object.assign(h.series[0]!, { ended: write(at), successor: "next" });
  for (const run of h.runs.slice(first)) run.trigger = "next";
}

const order = (h: History, commitSent?: number) => h.orders.push({ name: "order", keys: ["key"], commitSent });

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
    ["an early start", "wrong", (_, __, act) => (act.start = 19_900)],
    ["an overlap", "overlapping", (_, __, act) => (act.end = 30_050)],
    ["a falling fence", "wrong", (_, run, act) => (act.fence = run.attempts[0]!.fence = 1)],
    ["a falling fence in overlaps", "wrong", (_, run, act) => (act.fence = run.attempts[0]!.fence = 1), allow],
    ["a shared fence", "wrong", (h, run, act) => (act.fence = run.attempts[0]!.fence = h.acts[0]!.fence), allow],
    ["a state that is out of date", "lost", (h) => (saveStates(h), (h.acts[2]!.state = h.acts[0]!.fence))],
    ["a state that has vanished", "lost", (h, _, act) => (saveStates(h), delete act.state)],
    ["a refusal of a sound run", "wrong", (_, run) => refuse(run)],
    ["a refused result that goes unmentioned", "wrong", (_, __, act) => (act.data = { spoils: "result" })],
    ["an instant lost in an edit", "lost", (h) => (replace(h, 20_000, 2), forget(h, 1))],
    ["an instant doubled by an edit", "doubled", (h) => (replace(h, 20_000, 1), addRun(h, "job", 20_000)), allow],
    ["a committed run that is missing", "lost", (h) => (order(h, 0), h.committed.push("order"))],
    ["a run that was rolled back", "doubled", (h) => (order(h), addRun(h, null, 0, { key: "key" }))],
    ["an edit that was rolled back", "wrong", (h, _, act) => (order(h, 0), (act.data = { order: "order" }))],
    [
      "a start before the commit",
      "wrong",
      (h) => (
        order(h, 1),
        h.committed.push("order"),
        (addRun(h, null, 0, { key: "key" })[1].data = { order: "order" })
      ),
    ],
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
      killExecutor(h, ended);
    };
    expect(verdict(lost(20_150, 26_000))).toEqual([]);
    expect(verdict(lost(20_150, 26_000), { recover: true })).toEqual(["lost"]);
    expect(verdict(lost(undefined, 26_000))).toEqual(["lost"]);
    expect(verdict(lost(28_000, 26_000))).toEqual(["lost"]);
    expect(verdict(lost(44_000, 50_000))).toEqual(["lost"]);
  });

  it("accepts states that follow each other, an edit at an instant, and a refusal with a cause", () => {
    expect(verdict(saveStates)).toEqual([]);
    for (const first of [1, 2]) expect(verdict((h) => replace(h, 20_000, first))).toEqual([]);
    expect(verdict((_, run, act) => (refuse(run), (act.data = { spoils: "result" })))).toEqual([]);
  });

  it("allows a large clock error only to a node that has just started on a wrong clock", () => {
    const earlyAfter = (until: number) => (h: History, _: Run, act: Act) => {
      h.faults.push(fault("skew-node", 0, until));
      act.start = 19_500;
    };
    expect([verdict(earlyAfter(19_000)), verdict(earlyAfter(5000))]).toEqual([[], ["wrong"]]);
  });

  it("holds the time that the machine stood still against no run", () => {
    const stalled = (h: History) => {
      h.stalls.push({ from: 40_000, until: 190_000 });
      h.acts[3]!.start = h.acts[3]!.end = 200_000;
    };
    expect(verdict(stalled, allow)).toEqual([]);
  });

  it("lets an edit drop only the instants that the job's owner had not come to", () => {
    const dropped = (otherTriggerRanAt: number) => (h: History) => {
      replace(h, 35_000, 3);
      Object.assign(h.runs[2]!, { state: "misfired", cause: "changed", missed: 2, attempts: [] });
      h.runs.splice(0, 2);
      h.acts.splice(0, 3);
      addRun(h, "job", 25_000, { trigger: "other" })[1].start = otherTriggerRanAt;
    };
    expect([verdict(dropped(36_000), allow), verdict(dropped(25_000), allow)]).toEqual([[], ["lost"]]);
  });

  it("accepts a lost result only if the way to the store was never clear, and nothing overtook it", () => {
    const lost = (more: (h: History) => unknown) => (h: History, run: Run) => {
      end(run, "lost", 50_000);
      killExecutor(h, 44_000);
      more(h);
    };
    const outage = (h: History) => h.faults.push(fault("crash-database", 20_000, 43_000));
    expect(verdict(lost(outage))).toEqual([]);
    expect(verdict(lost((h) => h.faults.push(fault("crash-database", 20_000, 22_000))))).toEqual(["lost"]);
    expect(verdict(lost((h) => (outage(h), addRun(h, "job", 25_000, { trigger: null }))))).toEqual(["lost"]);
  });

  it("lets an executor's death cost twice its concurrency of runs, and no more", () => {
    const lose = (count: number) => (h: History) => {
      Object.assign(h.lives[0]!, { ended: 44_000, killed: true });
      for (let i = 0; i < count; i++) end(addRun(h, null, 43_000)[0], "lost", 50_000);
    };
    expect([verdict(lose(2 * CONCURRENCY)), verdict(lose(2 * CONCURRENCY + 1))]).toEqual([[], ["lost"]]);
    const withNode = (h: History) => {
      lose(2 * CONCURRENCY + 1)(h);
      h.faults.push({ ...fault("kill", 43_900, 45_000), target: "node 0" });
    };
    expect(verdict(withNode)).toEqual(["lost"]);
  });

  it("gives up a task inside a node only if that node was out of touch, not if it was busy", () => {
    const after = (severs: Fault["severs"]) => (h: History, run: Run, act: Act) => {
      Object.assign(h.lives[0]!, { slot: INSIDE, node: 1 });
      h.faults.push({ ...fault("any", 20_050, 27_000), severs });
      tryAgain(h, run, act);
    };
    expect(verdict(after([[1, INSIDE]]), { recover: true })).toEqual([]);
    expect(verdict(after([[1, 0]]), { recover: true })).toEqual(["doubled"]);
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

describe("steps", () => {
  /** A parent that did a step and saved its state under the fence 1, and got its two children's results under 2. */
  const withParent = (spoil: (h: History, parent: Run, children: Run[]) => unknown) =>
    verdict((h) => {
      const children = [0, 1].map((index) => addRun(h, null, 11_000, { parent: { id: "p", step: "all", index } })[0]);
      addRun(h, null, 12_000, { data: { scheduledBy: "p" } });
      const attempts = [{ ...h.runs[0]!.attempts[0]!, fence: 2 }];
      const result = children.map(({ id }) => id);
      h.parents.push({ ...h.runs[0]!, id: "p", job: null, data: { children: 2 }, attempts, result });
      const notes: Omit<StepNote, "runId">[] = [
        { did: "work", fence: 1, step: "s" },
        { did: "resolve", fence: 1, step: "s", value: "v" },
        { did: "save", fence: 1 },
        { did: "read", fence: 2, value: 1 },
        { did: "resolve", fence: 2, step: "s", value: "v" },
      ];
      h.stepNotes = notes.map((note) => ({ ...note, runId: "p" }));
      spoil(h, h.parents[0]!, children);
    });
  const cases: [string, string[], Parameters<typeof withParent>[0]][] = [
    ["nothing is amiss", [], () => {}],
    ["an attempt that was given up did the step too", [], (h) => h.stepNotes.push({ ...h.stepNotes[0]!, fence: 0 })],
    ["a finished step is done again", ["doubled"], (h) => h.stepNotes.push({ ...h.stepNotes[0]!, fence: 2 })],
    ["a step gives another value", ["wrong"], (h) => (h.stepNotes[4]!.value = "w")],
    ["an awaited state is not read", ["lost"], (h) => (h.stepNotes[3]!.value = undefined)],
    ["a child is made twice", ["doubled", "wrong"], (h, _, [{ parent }]) => addRun(h, null, 11_000, { parent })],
    ["a run is scheduled twice", ["doubled"], (h) => addRun(h, null, 12_000, { data: { scheduledBy: "p" } })],
    ["a child is missing", ["lost"], (h) => forget(h, 4)],
    ["the results are out of order", ["wrong"], (_, parent) => (parent.result as string[]).reverse()],
    ["a wait spends an attempt", ["wrong"], (_, parent) => parent.attempts.push({ ...parent.attempts[0]! })],
    ["the parent is never woken", ["stuck"], (_, parent) => (parent.state = "pending")],
  ];
  it.each(cases)("are judged rightly when %s", (_, kinds, spoil) => expect(withParent(spoil)).toEqual(kinds));
});

describe("limits", () => {
  /** One-offs that start at these times, each for 100 ms, under their task's limit. */
  const under = (limit: Limit, times: number[], spoil = (_h: History, _acts: Act[]): unknown => 0) =>
    verdict((h) => {
      h.taskLimits = { limited: [limit] };
      spoil(
        h,
        times.map((time) => addRun(h, null, time, { task: "limited" })[1]),
      );
    });
  const rate = { rate: 2, per: "1000ms" };
  const cutOff = (h: History) => h.faults.push(fault("cut-executor-off", 1010, 7000));

  it("are passed by one task too many at once, unless it has another key or was given up", () => {
    expect(under({ concurrency: 2 }, [1000, 1050, 1100])).toEqual([]);
    expect(under({ concurrency: 2 }, [1000, 1050, 1099])).toEqual(["over-limit"]);
    expect(under({ concurrency: 1, by: "tenant" }, [1000, 1050], (_, [act]) => (act!.data = { tenant: "b" }))).toEqual(
      [],
    );
    expect(under({ concurrency: 1 }, [1000, 8000], (_, [act]) => (act!.end = 9000))).toEqual(["over-limit"]);
    expect(under({ concurrency: 1 }, [1000, 8000], (h, [act]) => (cutOff(h), (act!.end = 9000)))).toEqual([]);
  });

  it("are passed by one start too many in any stretch, also of a task that was later given up", () => {
    expect(under(rate, [1000, 1900, 2000, 2900])).toEqual([]);
    expect(under(rate, [1000, 1900, 2000, 2800])).toEqual(["over-limit"]);
    expect(under({ rate: 1, per: "9000ms" }, [1000, 8000], cutOff)).toEqual(["over-limit"]);
  });

  it("must have nothing taken at the end", () => {
    expect(verdict((h) => h.placesTaken.push("shared"))).toEqual(["stuck"]);
  });
});

describe("replacements", () => {
  /** The second call replaced the first, and the third came when that run had started. */
  const withCalls = (spoil: (h: History, run: Run, act: Act) => unknown) =>
    verdict((h) => {
      const [first, second] = [2, 3].map((revision) => {
        const [run, act] = addRun(h, null, revision * 1000, { key: "k", data: { revision } });
        act.data = { revision };
        return [run, act] as const;
      });
      h.replacements = [first!, first!, second!].map(([{ id }], i) => {
        return { key: "k", revision: i + 1, at: (i + 1) * 1000, id, tries: 1, write: write([0, 500, 2500][i]!) };
      });
      spoil(h, ...first!);
    });
  const twin = (h: History) => (addRun(h, null, 1000, { key: "k", data: { revision: 1 } })[1].data = { revision: 1 });
  const cases: [string, string[], Parameters<typeof withCalls>[0]][] = [
    ["nothing is amiss", [], () => {}],
    ["the task is given the old data", ["wrong"], (_, __, act) => (act.data = { revision: 1 })],
    ["the run keeps the old time", ["wrong"], (_, run) => (run.scheduledAt = iso(1000))],
    ["the last call has no run", ["lost"], (h) => forget(h, 5)],
    ["a run that is not due is left as it is", ["doubled"], (h) => (h.replacements[2]!.write = write(1000))],
    ["one call makes two runs", ["doubled"], twin],
    ["a call with no answer made a run too", [], (h) => (twin(h), (h.replacements[0]!.tries = 2))],
  ];
  it.each(cases)("are judged rightly when %s", (_, kinds, spoil) => expect(withCalls(spoil)).toEqual(kinds));
});

import { expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { connect, LIMITS, startScheduler, task } from "../../src/index.js";
import { FinishWatcher } from "../../src/runs/finish-watcher.js";
import { Session } from "../../src/store/session.js";
import { echo, serve } from "../http/kit.js";
import { describeEachStore, freshUrl } from "../support/stores.js";

/** A task that returns 7 once the test lets it. */
function gated() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  onTestFinished(() => open());
  return { open, work: task("gated", () => opened.then(() => 7)) };
}

/** Resolves when this many requests are waiting, in any process. */
function whenWaiting(count: number) {
  const spy = vi.spyOn(FinishWatcher.prototype, "wait");
  onTestFinished(() => spy.mockRestore());
  return vi.waitUntil(() => spy.mock.calls.length >= count, { timeout: 20_000 });
}

describeEachStore(
  "runs.wait",
  (store) => {
    it("gives the finished run to the scheduler, an HTTP client and a client on the store", async () => {
      const { open, work } = gated();
      const url = await store.freshUrl();
      const { scheduler, admin } = await serve({ store: url, tasks: [work] });
      const direct = connect({ store: url });
      onTestFinished(() => direct.close());
      const { id } = await direct.runs.schedule(work);
      const waiting = whenWaiting(3);
      const waits = Promise.all([scheduler, admin, direct].map((api) => api.runs.wait(id)));
      await waiting;
      open();
      expect(await waits).toEqual(Array(3).fill(expect.objectContaining({ id, state: "succeeded", result: 7 })));
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

it("waits through retries, resolves for any ending, and leaves out a result that was cut", async () => {
  const { scheduler: s, admin } = await serve();
  const failing = await s.runs.schedule(echo, { data: { fail: "no" }, retry: { maxAttempts: 2, backoff: "10ms" } });
  expect(await admin.runs.wait(failing)).toMatchObject({ state: "failed", attempt: 2, error: { message: "no" } });

  const far = await s.runs.schedule(echo, { in: "1d" });
  const waiting = s.runs.wait(far);
  await s.runs.cancel(far);
  expect((await waiting).state).toBe("cancelled");

  const large = await s.runs.wait(await s.runs.schedule(echo, { data: "x".repeat(LIMITS.result) }));
  expect([large.state, large.resultCut, large.result]).toEqual(["succeeded", true, undefined]);
  await expect(admin.runs.wait("0-000000000-none")).rejects.toMatchObject({ code: "not-found" });
  await expect(s.runs.wait(far, { timeout: "1s" } as never)).rejects.toThrow('unknown key "timeout"');
});

it("ends with the signal, the client, the scheduler or the token", async () => {
  const url = await freshUrl("sqlite");
  const { scheduler, admin, as } = await serve({ store: url });
  const direct = connect({ store: url });
  const viewer = await as("viewer");
  const [run, other] = await scheduler.runs.schedule(echo, [{ in: "1d" }, { in: "1d" }]);
  const abort = new AbortController();
  const waiting = whenWaiting(6);
  const reasonOf = (wait: Promise<unknown>) => wait.catch((error: Error) => error.message);
  const aborted = [scheduler, admin, direct].map((api) => reasonOf(api.runs.wait(run, { signal: abort.signal })));
  const ended = [direct.runs.wait(run), viewer.runs.wait(other), scheduler.runs.wait(run)].map(reasonOf);
  await waiting;
  abort.abort(new Error("enough"));
  expect(await Promise.all(aborted)).toEqual(["enough", "enough", "enough"]);
  await direct.close();
  await scheduler.tokens.revoke(viewer.id);
  await scheduler.runs.cancel(other);
  await ended[1];
  await scheduler.stop();
  expect(await Promise.all(ended)).toEqual([
    "the client has been closed",
    "this token has been revoked",
    "the scheduler has stopped",
  ]);
  await expect(admin.runs.wait(run)).rejects.toMatchObject({ code: "unavailable" });
});

it("outlasts a restart of the scheduler", async () => {
  const store = await freshUrl("sqlite");
  const { scheduler, admin, url } = await serve({ store, tasks: [] });
  const waiting = whenWaiting(1);
  const wait = admin.runs.wait(await admin.runs.schedule(echo, { data: 1 }));
  await waiting;
  await scheduler.stop();
  await serve({ store, listen: new URL(url).host });
  expect(await wait).toMatchObject({ state: "succeeded", result: 1 });
});

it("answers a request with the unfinished run when its timeout has passed", async () => {
  const { scheduler, call } = await serve();
  const { id } = await scheduler.runs.schedule(echo, { in: "1d" });
  expect((await call(`GET /api/v1/runs/${id}/wait?timeout=20ms`)).body).toMatchObject({ id, state: "pending" });
  expect((await call(`GET /api/v1/runs/${id}/wait?timeout=6m`)).body.error.message).toMatch(/^timeout: must be 5m/);
});

it("checks what each trigger of a job would give a task that is put as a value", async () => {
  const typed = task("typed", { schema: z.object({ a: z.int(), b: z.int() }) }, () => {});
  const s = await startScheduler({ store: "memory:" });
  onTestFinished(() => s.stop());
  const job = { name: "j", task: typed, data: { a: 1 } };
  const good = { name: "good", cron: "0 0 1 1 *", data: { b: 2 } };
  await expect(s.jobs.put(job as never)).rejects.toThrow(/^jobs\[0\]\.data\.b: /);
  await expect(s.jobs.put({ ...job, triggers: [good, { every: "1d", data: { b: 0.5 } }] })).rejects.toThrow(
    /^jobs\[0\]\.triggers\[1\]\.data\.b: /,
  );
  await s.jobs.put({ ...job, triggers: [good] });
  expect(await s.jobs.get("j")).toMatchObject({ task: "typed", data: { a: 1 } });
});

it("reads the store a few times for thousands of waits that begin together", async () => {
  const { open, work } = gated();
  const { scheduler } = await serve({ store: "memory:", tasks: [work] });
  const runs = await scheduler.runs.schedule(work, Array(2000).fill({}));
  const reads = vi.spyOn(Session.prototype, "allAmong");
  const single = vi.spyOn(Session.prototype, "one");
  onTestFinished(() => [reads, single].forEach((spy) => spy.mockRestore()));
  const waiting = whenWaiting(2000);
  const finished = Promise.all(runs.map((run) => scheduler.runs.wait(run)));
  await waiting;
  expect(reads.mock.calls.length + single.mock.calls.length).toBeLessThan(1000);
  open();
  expect((await finished).map(({ id, result }) => [id, result])).toEqual(runs.map(({ id }) => [id, 7]));
});

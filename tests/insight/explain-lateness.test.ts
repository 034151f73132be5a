import { expect, it } from "vitest";
import { explanationSchema } from "../../src/operations/explain/answers.js";
import { at, startKit } from "../scheduler/kit.js";
import { freshUrl } from "../support/stores.js";

const everyTenMinutes = { cron: "*/10 * * * *" };

it("says how long after its instant a backfilled run started", async () => {
  const { s } = await startKit("memory:");
  await s.jobs.put({ name: "job", task: "work", triggers: [everyTenMinutes] });
  await s.jobs.put({ name: "next", task: "work", triggers: [{ dependsOn: ["job"] }] });
  const instant = at(-3 * 86_400);
  await s.backfills.start("job", { from: instant, to: instant });
  await s.advance("1s");
  const [own, dependent] = await Promise.all(["job", "next"].map((name) => s.jobs.explain(name, { at: instant })));
  expect(own!.answers).toMatchObject([{ code: "ran", lateBy: 3 * 86_400_000 }]);
  for (const { answers } of [own!, dependent!]) expect(answers[0]!.text).toMatch(/started 3 ?d\w* after that time/);
});

it("tells a dependent, however far down, of the outage in which its upstream missed instants", async () => {
  const { s: first, url } = await startKit(await freshUrl("sqlite"));
  await first.jobs.put([
    { name: "extract", task: "work", triggers: [everyTenMinutes] },
    { name: "load", task: "work", triggers: [{ dependsOn: ["extract"] }] },
    { name: "publish", task: "work", triggers: [{ dependsOn: ["load"] }] },
  ]);
  await first.advance("5m");
  await first.stop();
  const { s } = await startKit(url, { now: at(1500) });
  await s.advance("10m");

  const missed = { code: "upstream-missed", upstream: { name: "extract" }, cause: "downtime", count: 2 };
  const outage = { code: "outage", kind: "down", from: at(300).toISOString(), until: at(1500).toISOString() };
  for (const name of ["load", "publish"]) {
    const ask = async (seconds: number) =>
      explanationSchema.parse(await s.jobs.explain(name, { at: at(seconds) })).answers;
    expect(await ask(600)).toMatchObject([{ code: "depends-on" }, missed, outage]);
    expect(await ask(1200)).toMatchObject([{ code: "ran" }, missed, outage]);
    expect(await ask(1800)).toMatchObject([{ code: "ran" }]);
    expect((await ask(600))[1]!.text).toBe(
      "The upstream job extract missed the 2 instants from 2027-03-01 00:10:00 UTC to 2027-03-01 00:20:00 UTC, because no scheduler fired it in time. It got one catch-up run, for 2027-03-01 00:20:00 UTC.",
    );
  }
});

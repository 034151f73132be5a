const { task } = require("carillon");
const { startTestScheduler } = require("carillon/testing");

jest.useFakeTimers({ now: new Date("2027-03-01T00:00:00Z") });
jest.setTimeout(80_000);

test("reports each Monday", async () => {
  const report = task("report", { cron: "0 9 * * MON" }, ({ scheduledAt }) => scheduledAt.getUTCDate());
  const scheduler = await startTestScheduler({ tasks: [report] });
  await scheduler.advance("14d");
  const { items } = await scheduler.runs.list({ job: "report" });
  expect(items.map((run) => run.result)).toStrictEqual([8, 1]);
  await scheduler.stop();
});

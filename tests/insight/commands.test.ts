import { expect, it } from "vitest";
import { connect } from "../../src/index.js";
import { at, startKit } from "../scheduler/kit.js";
import { runCli, startCli } from "../support/process.js";

const ADMIN = "an-admin-token-that-is-long-enough-0123456789";
const RANGE = ["--from", "2027-02-28 21:00", "--to", "2027-02-28"];

async function start() {
  const { s, calls } = await startKit("memory:", { listen: "127.0.0.1:0", adminToken: ADMIN, concurrency: 2 });
  await s.jobs.put({ group: "billing", name: "settle", task: "work", triggers: [{ cron: "0 0 * * * ?" }] });
  const options = { env: { CARILLON_URL: s.url!, CARILLON_TOKEN: ADMIN } };
  return { s, calls, options, cli: (...args: string[]) => runCli(args, options) };
}

it("explains and forecasts on the command line", async () => {
  const { s, cli } = await start();
  const slow = { task: "work", data: { takes: "10s" }, triggers: [{ cron: "0 0 * * * ?" }] };
  await s.jobs.put(Array.from({ length: 9 }, (_, i) => ({ name: `job${i}`, ...slow })));
  await connect({ url: s.url!, token: ADMIN }).groups.pause("billing");
  await s.advance("90m");
  const [explained, refused, forecast] = await Promise.all([
    cli("explain", "billing/settle", "--at", "2027-03-01 09:00", "--zone", "Asia/Shanghai"),
    cli("explain", "billing/settle", "--at", "noon"),
    cli("forecast", "--period", "2h"),
  ]);
  expect(explained.stdout).toMatch(/^Its group has been paused by \S+ since 2027-03-01 08:00:00\+08:00\.\n$/);
  expect(explained.stdout).not.toContain("library");
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('--at: "noon" is not') });
  expect(forecast.stdout).toContain("Pool default: 18 fires, at most 9 at once of a capacity of 2; over it for 20s");
  expect(forecast.stdout).toMatch(/2027-03-01T02:00:00Z: 9 at once, from job\d.* and 4 more\n +jitter: \d+m on 9 jobs/);
  if (process.env.CARILLON_TEST_LOG) console.log(forecast.stdout);
});

it("backfills on the command line, and says how to go on after Ctrl-C", async () => {
  const { s, calls, options, cli } = await start();
  const dry = await cli("backfill", "billing/settle", ...RANGE, "--dry-run");
  expect(dry.stdout).toMatch(/^3 instants of billing\/settle to run.*\n {2}2027-02-28T21:00:00Z {2}cron\n/);

  const first = startCli(["backfill", "billing/settle", ...RANGE, "--rate", "1"], options);
  const [, id] = await first.waitFor(/Backfill (\S+): 3 instants/);
  const { code, stderr } = await first.kill("SIGINT");
  expect(code).toBe(130);
  for (const verb of ["follow", "cancel"]) expect(stderr).toContain(`carillon backfills ${verb} ${id}`);

  const following = cli("backfills", "follow", id!);
  await s.advance("5s");
  expect(await following).toMatchObject({ code: 0, stdout: `Backfill ${id} completed: 3 of 3 done\n` });
  expect(calls).toHaveLength(3);

  const again = JSON.parse((await cli("backfill", "billing/settle", ...RANGE, "--all", "--detach", "--json")).stdout);
  expect((await cli("backfills", "cancel", again.id)).stdout).toContain(`Cancelled ${again.id}`);
  const [listed, followed] = await Promise.all([cli("backfills"), cli("backfills", "follow", again.id)]);
  expect(listed.stdout).toMatch(/cancelled.*\n.*completed +3 of 3 done/);
  expect(followed.code).toBe(1);
});

it("shows a token that is limited to some groups nothing of the others", async () => {
  const { s } = await start();
  await s.jobs.put({ name: "report", task: "work", triggers: [{ dependsOn: [{ group: "billing", name: "settle" }] }] });
  const { id } = await s.backfills.start({ group: "billing", name: "settle" }, { from: at(-7200), to: at(-1) });
  await s.advance("1s");
  const { secret: token } = await s.tokens.create({ name: "limited", role: "operator", groups: ["default"] });
  const client = connect({ url: s.url!, token });
  const settle = { group: "billing", name: "settle" };
  await expect(client.jobs.explain(settle)).rejects.toMatchObject({ code: "forbidden" });
  await expect(client.backfills.start(settle, { from: at(-9), to: at(0) })).rejects.toMatchObject({
    code: "forbidden",
  });
  await expect(client.backfills.cancel(id)).rejects.toMatchObject({ code: "not-found" });
  expect([await client.backfills.get(id), (await client.backfills.list()).items]).toEqual([null, []]);
  expect((await client.forecast.get()).pools).toMatchObject([{ fires: 0 }]);
  expect((await s.forecast.get()).pools).toMatchObject([{ fires: 48 }]);
  expect(await client.jobs.explain("report", { at: at(-3600) })).toEqual(
    await s.jobs.explain("report", { at: at(-3600) }),
  );
});

import { expect, it } from "vitest";
import { startKit } from "../scheduler/kit.js";
import { runCli } from "../support/process.js";

const ADMIN = "an-admin-token-that-is-long-enough-0123456789";

it("shows and overrides limits, and replaces runs, on the command line and in the metrics", async () => {
  const { s, calls } = await startKit("memory:", { listen: "127.0.0.1:0", adminToken: ADMIN });
  const cli = async (...args: string[]) => {
    const { stdout, stderr } = await runCli(args, { env: { CARILLON_URL: s.url!, CARILLON_TOKEN: ADMIN } });
    return stdout + stderr;
  };
  const limits = [{ name: "mail", rate: 1, per: "1h", by: "to" }];
  await s.runs.schedule("work", [
    { limits, data: { to: "ann" } },
    { key: "k", in: "1h" },
  ]);
  const flags = ["--key", "k", "--replace", "--limits", JSON.stringify(limits), "--data", '{"to":"ann"}'];
  await s.settle();
  expect(await cli("runs", "schedule", "work", ...flags)).toContain("It has been replaced");
  await s.settle();

  const [list, run] = await Promise.all([cli("limits"), cli("runs", "get-by-key", "k")]);
  expect(list).toMatch(/mail +1 per 1h for each to +1 +1 .*ann 1\+1/);
  expect(run).toContain('"mail" (1 per 1h for each to), with 1 in use for "ann"');
  const metrics = await fetch(`${s.url}/metrics`, { headers: { authorization: `Bearer ${ADMIN}` } });
  expect(await metrics.text()).toContain('carillon_limit_waiting{limit="mail",kind="rate",by="to",per="1h"} 1');

  await cli("limits", "override", "mail", "--rate", "2");
  await s.settle();
  expect(calls).toHaveLength(2);
  expect((await s.audit.list()).items[0]).toMatchObject({
    operation: "limits.override",
    target: "mail",
    detail: { rate: 2 },
  });
});

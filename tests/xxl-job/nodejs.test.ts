import { fileURLToPath } from "node:url";
import { freePort, startNode, tempDir } from "../support/process.js";
import { it } from "./kit.js";
import { TOKEN } from "./scripted-instance.js";

it("npm's xxl-job-nodejs runs, fails, logs, is cancelled and dies", async ({ site, expect, onTestFinished }) => {
  const { url } = await site.gateway();
  const script = fileURLToPath(new URL("application.cjs", import.meta.url));
  const application = startNode([script, `${url}/xxl-job-admin`, TOKEN, String(await freePort())], { cwd: tempDir() });
  onTestFinished(() => void application.kill());
  await application.waitFor(/Registry info: {"code":200/);

  // It refuses a job's next run until it has had the answer to its last callback.
  const ids = [await site.start("closeOrders", "30m")];
  for (let i = 0; i < 9; i++) ids.push((await site.scheduler.jobs.run('closeOrders "30m"')).id);
  for (const id of ids)
    expect(await site.ended(id)).toMatchObject({ state: "succeeded", result: '{"param":"30m","part":"0/1"}' });
  expect(await site.ended(await site.start("fail", ""))).toMatchObject({
    state: "failed",
    error: { message: "no stock" },
  });

  // It answers every request for a log with all of it, and reports a kill as a success.
  const cancelled = await site.start("hold", "a");
  const holding = async () => (await site.logOf(cancelled)).filter((line) => line.endsWith("holding"));
  await expect.poll(holding).toHaveLength(1);
  await site.scheduler.runs.cancel(cancelled);
  expect((await site.ended(cancelled)).state).toBe("cancelled");
  expect(await holding()).toHaveLength(1);

  const lost = await site.start("hold", "b");
  await expect.poll(() => site.logOf(lost)).not.toEqual([]);
  await application.kill();
  expect((await site.ended(lost)).state).toBe("lost");
});

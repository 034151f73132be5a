import { expect, it, onTestFinished } from "vitest";
import { startExecutor, task, type TaskHandler } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { freePort } from "../support/ports.js";
import { startProxy } from "../support/proxy.js";
import { pass, startAlerting } from "./kit.js";

const PATIENT = { timeout: 60_000 };
const secret = "a secret for the alerts' tests";

async function join(scheduler: string, handler: TaskHandler) {
  const logger = createLogger({ level: "silent" });
  const executor = await startExecutor({ tasks: [task("far", handler)], scheduler, secret, logger, drainTimeout: 0 });
  onTestFinished(() => executor.stop());
}

it("does not let one part of a broadcast make up for another", async () => {
  const { s, open } = await startAlerting("memory:", { listen: "127.0.0.1:0", secret });
  let healthy = false;
  const handler: TaskHandler = async ({ part }) => {
    if (healthy) return;
    if (part!.index === 0) throw new Error("no");
    await expect.poll(open, PATIENT).toEqual(["far failed"]);
  };
  await Promise.all([join(s.url!, handler), join(s.url!, handler)]);
  const able = async () => (await s.executors.list()).filter(({ tasks }) => tasks.includes("far"));
  await expect.poll(able, PATIENT).toHaveLength(2);
  await s.jobs.put({ name: "far", route: "broadcast" });
  await s.jobs.run("far");
  await expect.poll(async () => (await s.runs.list({ state: "succeeded" })).items, PATIENT).toHaveLength(1);
  await pass(s);
  expect(await open()).toEqual(["far failed"]);
  healthy = true;
  await s.jobs.run("far");
  await expect.poll(open, PATIENT).toEqual([]);
}, 120_000);

it("recovers from a lost run when its success turns up", async () => {
  const port = await freePort();
  const proxy = await startProxy(port);
  onTestFinished(() => proxy.stop());
  const advertise = `http://127.0.0.1:${proxy.port}`;
  const { s, open } = await startAlerting("memory:", { listen: `127.0.0.1:${port}`, advertise, secret });
  let finish: (() => void) | undefined;
  await join(advertise, () => new Promise<void>((resolve) => (finish = resolve)));
  await s.jobs.put({ name: "far" });
  await s.jobs.run("far");
  await expect.poll(() => finish, PATIENT).toBeDefined();
  proxy.refuse();
  await expect.poll(open, PATIENT).toEqual(["far lost"]);
  finish!();
  proxy.heal();
  await expect.poll(open, PATIENT).toEqual([]);
}, 120_000);

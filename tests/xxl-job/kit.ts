import { beforeEach, type TestAPI, type TestContext, test, vi } from "vitest";
import { type SchedulerOptions, startScheduler } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { startGateway } from "../../src/xxl-job/gateway/start.js";
import { freePort, startCli } from "../support/process.js";
import { ScriptedInstance, TOKEN, type Version } from "./scripted-instance.js";

export const SECRET = "the secret of the test cluster";

// These tests mostly wait.
vi.setConfig({ maxConcurrency: 12 });

const logger = createLogger({ level: process.env.CARILLON_TEST_LOG ? "debug" : "silent" });

/** A real node, real gateways, and instances of the application `shop`. */
export class Site {
  scheduler!: Awaited<ReturnType<typeof startScheduler>>;
  private readonly endings: (() => unknown)[] = [];

  constructor(private readonly expect: TestContext["expect"]) {}

  async node(options: SchedulerOptions = {}) {
    const node = await startScheduler({ store: "memory:", listen: "127.0.0.1:0", secret: SECRET, logger, ...options });
    this.endings.push(() => node.stop());
    return (this.scheduler = node);
  }

  async gateway(options = {}) {
    if (!this.scheduler) await this.node();
    const settings = { token: TOKEN, listen: "127.0.0.1:0", scheduler: this.scheduler.url!, secret: SECRET, logger };
    const gateway = await startGateway({ ...settings, ...options });
    this.endings.push(() => gateway.stop());
    return gateway;
  }

  /** One that can be killed or frozen. */
  async gatewayProcess(url?: string) {
    if (!this.scheduler) await this.node();
    url ??= `http://127.0.0.1:${await freePort()}`;
    const process = startCli(
      ["gateway", "xxl-job", "--listen", new URL(url).host, "--scheduler", this.scheduler.url!],
      {
        env: { CARILLON_SECRET: SECRET, CARILLON_XXL_JOB_TOKEN: TOKEN },
      },
    );
    this.endings.push(() => process.kill());
    await process.waitFor(/is the active one|is standing by/);
    return { url, process };
  }

  /** Resolves when it has joined the pool. */
  async instance(admins: { url: string }[], version: Version = "2.5") {
    const instance = new ScriptedInstance(version);
    this.endings.push(() => instance.stop());
    instance.admins = admins.map(({ url }) => url);
    await instance.listen();
    await instance.register();
    await this.expect.poll(() => this.ready()).toContain(instance.address);
    return instance;
  }

  /** The addresses of the executors that take work. */
  async ready() {
    const executors = await this.scheduler.executors.list();
    return executors.filter(({ state }) => state === "ready").map(({ address }) => address);
  }

  /** Runs a new job by hand, and gives the run's id. */
  async start(task: string, param: unknown, job = {}) {
    const name = `${task} ${JSON.stringify(param)}`;
    await this.scheduler.jobs.put({ name, task, executor: "shop", data: { param }, ...job });
    return (await this.scheduler.jobs.run(name)).id;
  }

  async ended(id: string) {
    await this.expect.poll(async () => (await this.scheduler.runs.get(id))?.finishedAt).toBeTruthy();
    return (await this.scheduler.runs.get(id))!;
  }

  async logOf(id: string) {
    return (await this.scheduler.runs.logs(id)).map(({ message }) => message);
  }

  async end() {
    for (const ending of this.endings.reverse()) await ending();
  }
}

export const it = test.concurrent as TestAPI<{ site: Site }>;

beforeEach<{ site: Site }>((context) => {
  context.site = new Site(context.expect);
  return () => context.site.end();
});

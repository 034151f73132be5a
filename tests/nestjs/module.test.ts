/** On Nest 12, in this process. Decorators are called by hand, as the application in tests/applications compiles them. */
import { setTimeout as sleep } from "node:timers/promises";
import { type DynamicModule, Inject, Injectable, type ModuleMetadata, Scope } from "@nestjs/common";
import { NestFactory, REQUEST } from "@nestjs/core";
import { expect, it, onTestFinished } from "vitest";
import { startScheduler, type TaskRun } from "../../src/index.js";
import { CarillonClient, CarillonModule, Cron, Interval, Task } from "../../src/nestjs/index.js";
import { freshUrl } from "../support/stores.js";

const decorate = (target: { prototype: object }, key: string, decorator: MethodDecorator) =>
  decorator(target.prototype, key, Object.getOwnPropertyDescriptor(target.prototype, key)!);

async function start(carillon: DynamicModule, providers: ModuleMetadata["providers"], ...others: DynamicModule[]) {
  const root = { module: class Root {}, imports: [carillon, ...others], providers };
  const app = await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false });
  onTestFinished(() => app.close());
  const client = app.get(CarillonClient);
  return { app, client, run: async (name: string) => client.runs.wait((await client.runs.schedule(name)).id) };
}

const inMemory = () => CarillonModule.forRoot({ store: "memory:" });

it("declares jobs as @nestjs/schedule would run them", async () => {
  class Base {
    inherited() {}
    replaced() {}
  }
  decorate(Base, "inherited", Cron("0 0 9 * * 1-5", { utcOffset: -210, waitForCompletion: true }));
  decorate(Base, "replaced", Cron("@hourly"));
  class Jobs extends Base {
    calls: unknown[][] = [];
    override replaced() {}
    off(...args: unknown[]) {
      this.calls.push(args);
      return new Map();
    }
  }
  decorate(Jobs, "replaced", Interval("poll", 90_000));
  decorate(Jobs, "off", Cron("@daily", { disabled: true }));
  const { app, client, run } = await start(inMemory(), [Jobs, { provide: "alias", useExisting: Jobs }]);

  expect((await client.jobs.list()).items).toMatchObject([
    {
      name: "Jobs.inherited",
      overlap: "skip",
      triggers: [{ cron: "0 0 9 * * MON,TUE,WED,THU,FRI", misfire: "skip" }],
      status: { nextFireAt: expect.stringContaining("T12:30") },
    },
    { name: "poll", overlap: "allow", triggers: [{ every: "90000ms" }] },
  ]);
  expect(await run("Jobs.off")).toMatchObject({ state: "succeeded" });
  expect(app.get(Jobs).calls).toEqual([[]]);
});

it("refuses an option of @Cron that it cannot honour", async () => {
  class Jobs {
    work() {}
  }
  decorate(Jobs, "work", Cron("@daily", { initialDelay: 5000 } as never));
  await expect(start(inMemory(), [Jobs])).rejects.toThrow(/^Task "Jobs.work": .*initialDelay/);
});

it.each([
  ["0 0 9 * * 8", "in the day-of-week field"],
  [undefined, "must be an expression or a Date, not undefined"],
])("names the method whose schedule is %s", async (expression, fault) => {
  class Jobs {
    work() {}
  }
  decorate(Jobs, "work", Cron(expression!));
  await expect(start(inMemory(), [Jobs])).rejects.toThrow(`Task "Jobs.work": cron: ${fault}`);
});

it("names the modules that both provide a class with a task", async () => {
  class Jobs {
    work() {}
  }
  decorate(Jobs, "work", Cron("@daily"));
  await expect(start(inMemory(), [Jobs], { module: class Billing {}, providers: [Jobs] })).rejects.toThrow(
    "Jobs.work in Root and Jobs.work in Billing. Provide a class in only one module",
  );
});

it("refuses a second forRoot, and lets a feature's module import the first again", async () => {
  const feature = (...imports: NonNullable<ModuleMetadata["imports"]>) => ({ module: class Billing {}, imports });
  const carillon = inMemory();
  await expect(start(carillon, [], feature(inMemory()))).rejects.toThrow("forRoot is imported more than once");
  const { client } = await start(carillon, [], feature(carillon, CarillonModule));
  expect(await client.nodes.list()).toHaveLength(1);
});

it("makes a request-scoped provider for each run", async () => {
  class Scoped {
    constructor(readonly request: TaskRun) {}
    work() {
      return this.request.runId;
    }
  }
  Inject(REQUEST)(Scoped, undefined, 0);
  Injectable({ scope: Scope.REQUEST })(Scoped);
  decorate(Scoped, "work", Task("work"));
  const { run } = await start(inMemory(), [Scoped]);
  for (const { id, result } of [await run("work"), await run("work")]) expect(result).toBe(id);
});

it("makes a transient provider for each run", async () => {
  class Counter {
    count = 0;
    work() {
      return ++this.count;
    }
  }
  Injectable({ scope: Scope.TRANSIENT })(Counter);
  decorate(Counter, "work", Task("work"));
  const { run } = await start(inMemory(), [Counter]);
  expect([await run("work"), await run("work")]).toMatchObject([{ result: 1 }, { result: 1 }]);
});

it("serves the client in every hook, and runs tasks only between them", async () => {
  const events: string[] = [];
  class Service {
    constructor(readonly client: CarillonClient) {}
    async onModuleInit() {
      await this.client.runs.schedule("work");
    }
    async onApplicationBootstrap() {
      await sleep(200);
      events.push("ready");
    }
    async work() {
      events.push("started");
      await sleep(200);
      events.push("ended");
    }
    onModuleDestroy() {
      events.push("destroyed");
    }
    async onApplicationShutdown() {
      events.push(...(await this.client.runs.list()).items.map((run) => run.state));
    }
  }
  Inject(CarillonClient)(Service, undefined, 0);
  decorate(Service, "work", Task("work"));
  const root = { module: class Root {}, imports: [inMemory()], providers: [Service] };
  const app = await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false });
  await expect.poll(() => events).toContain("started");
  await app.close();
  expect(events).toEqual(["ready", "started", "ended", "destroyed", "succeeded"]);
});

it("says so if a task's provider is made after the client was first used", async () => {
  class Late {
    work() {}
  }
  decorate(Late, "work", Task());
  const useFactory = (client: CarillonClient) => client.jobs.list().then(() => new Late());
  await expect(start(inMemory(), [{ provide: "late", useFactory, inject: [CarillonClient] }])).rejects.toThrow(
    /before a factory made the provider of the task "Late.work"/,
  );
});

it("runs as an executor and a client of a scheduler that is elsewhere", async () => {
  const [store, secret] = [await freshUrl("sqlite"), "a secret that is long enough"];
  const scheduler = await startScheduler({ store, secret, listen: "0" });
  onTestFinished(() => scheduler.stop());
  class Service {
    work = () => "done";
  }
  Task("work")(Service.prototype, "work", {});
  const options = { connect: { store }, executor: { scheduler: scheduler.url, secret } };
  const { client, run } = await start(CarillonModule.forRoot(options), [Service]);
  expect(await run("work")).toMatchObject({ result: "done" });
  expect(await client.nodes.list()).toMatchObject([{ id: scheduler.id }]);
  await expect(client.scheduler()).rejects.toThrow(/has no scheduler/);
});

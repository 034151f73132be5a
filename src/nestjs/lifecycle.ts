/** Starts and stops what a Nest application runs of Carillon: a scheduler, or else a client and perhaps an executor. */
import { Logger as NestLogger } from "@nestjs/common";
import type { ModulesContainer } from "@nestjs/core";
import { refuseToStartInChild } from "../executor/isolate/module.js";
import type { StartExecutorOptions } from "../executor/start-options.js";
import { startExecutor } from "../executor/start.js";
import { collectTasks, type Task, type Tasks } from "../executor/task.js";
import { type Client, connect, type ConnectOptions } from "../http/client.js";
import { CarillonError, invalidInput } from "../model/errors.js";
import type { SchedulerOptions } from "../node/options.js";
import { launch, type Scheduler } from "../node/start.js";
import type { Api } from "../operations/api.js";
import type { StoreClient, StoreClientOptions } from "../operations/direct.js";
import type { Logger } from "../runtime/logger.js";
import { toMilliseconds } from "../time/duration.js";
import { discoverTasks } from "./discovery.js";

/** For an application whose schedulers run elsewhere. */
interface RemoteOptions {
  /** The options of `connect`, for the injected client. */
  connect: ConnectOptions | StoreClientOptions;
  /** The options of `startExecutor`. Without them this process runs no task. */
  executor?: Omit<StartExecutorOptions, "tasks"> & { tasks?: Tasks };
}

export type CarillonModuleOptions = SchedulerOptions | RemoteOptions;

interface Running {
  api: Api;
  scheduler?: Scheduler;
  drain(): Promise<void> | undefined;
  stop(): Promise<void> | undefined;
}

const nestLogger = new NestLogger("Carillon");
const logger: Logger = {
  // Nest prints every level unless it is told otherwise, and this one has a line for each run.
  debug: () => {},
  info: (_fields, message) => nestLogger.log(message),
  warn: (_fields, message) => nestLogger.warn(message),
  error: (_fields, message) => nestLogger.error(message),
};

const withTasks = <Options extends { tasks?: Tasks }>(
  options: Options,
  found: Task[],
): Options & { tasks: Task[] } => ({
  logger,
  ...options,
  tasks: [...found, ...collectTasks(options.tasks ?? [])],
});

async function runScheduler(options: SchedulerOptions, found: Task[]): Promise<Running> {
  refuseToStartInChild();
  const { scheduler, node } = await launch(withTasks(options, found));
  const drain: Running["drain"] = () => node.executor?.drain(toMilliseconds(node.parts.settings.drainTimeout));
  return { api: scheduler, scheduler, drain, stop: () => scheduler.stop() };
}

async function runRemote({ connect: target, executor, ...others }: RemoteOptions, found: Task[]): Promise<Running> {
  const [misplaced] = Object.keys(others);
  if (misplaced) throw invalidInput([{ path: [misplaced], message: "belongs inside `connect` or `executor`" }]);
  const api = connect(target as ConnectOptions) as Client | StoreClient;
  const running = executor && (await startExecutor(withTasks(executor, found)));
  return { api, drain: () => running?.stop(), stop: () => ("close" in api ? api.close() : undefined) };
}

export class Lifecycle {
  private running: Promise<Running> | undefined;
  private tasks: Task[] = [];
  private allowTasks!: () => void;
  private readonly tasksAllowed = new Promise<void>((resolve) => (this.allowTasks = resolve));

  constructor(
    private readonly options: CarillonModuleOptions,
    private readonly modules: ModulesContainer,
  ) {}

  /** Called when the application has started, or before that by the first use of the client. Safe to repeat. */
  async start(): Promise<Running> {
    if (this.running) return this.running;
    const { options } = this;
    this.tasks = discoverTasks(this.modules, this.tasksAllowed);
    return (this.running = "connect" in options ? runRemote(options, this.tasks) : runScheduler(options, this.tasks));
  }

  async startTasks(): Promise<void> {
    await this.start();
    const known = new Set(this.tasks.map(({ name }) => name));
    const late = discoverTasks(this.modules, this.tasksAllowed).find(({ name }) => !known.has(name));
    if (late) {
      // Nest calls no hook after a failed start.
      await (await this.running)?.stop();
      const message = `The client was used before a factory made the provider of the task "${late.name}"; use it in onModuleInit or later`;
      throw new CarillonError("invalid", message);
    }
    this.allowTasks();
  }

  async drain(): Promise<void> {
    await (await this.ifStarted())?.drain();
  }

  /** Nest calls it after the HTTP server has closed, so the client serves the last requests too. */
  async onApplicationShutdown(): Promise<void> {
    await (await this.ifStarted())?.stop();
  }

  /** A failure to start has been reported to whoever asked for the start. */
  private async ifStarted(): Promise<Running | undefined> {
    return this.running?.catch(() => undefined);
  }
}

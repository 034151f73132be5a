/* oxlint-disable no-unsafe-declaration-merging -- Nest injects the client by its class, and `createClient` makes the value. */
import type { DynamicModule, FactoryProvider, ModuleMetadata } from "@nestjs/common";
import { ModulesContainer } from "@nestjs/core";
import { mountPointOf, withMountPoint } from "../http/mount-point.js";
import { CarillonError } from "../model/errors.js";
import type { Scheduler } from "../node/start.js";
import { type Api, createApi } from "../operations/api.js";
import { type CarillonModuleOptions, Lifecycle } from "./lifecycle.js";

/** Inject it anywhere. It has all the methods of a scheduler. */
export interface CarillonClient extends Api {
  /** The scheduler in this process, as for its events. Rejects if the module was given `connect`. */
  scheduler(): Promise<Scheduler>;
}
export abstract class CarillonClient {}

type Methods = Record<string, Record<string, (...args: unknown[]) => unknown>>;

/** Providers are given the client before the tasks among them can be found, so each call waits for the start. */
function createClient(lifecycle: Lifecycle): CarillonClient {
  const api = createApi(async () => {});
  for (const [area, methods] of Object.entries(api as unknown as Methods)) {
    for (const name of Object.keys(methods)) {
      methods[name] = async (...args) => ((await lifecycle.start()).api as unknown as Methods)[area]![name]!(...args);
    }
  }
  return {
    ...api,
    ...withMountPoint({ answer: async (call) => mountPointOf((await lifecycle.start()).api).answer(call) }),
    async scheduler() {
      const { scheduler } = await lifecycle.start();
      if (scheduler) return scheduler;
      throw new CarillonError("invalid", "This process has no scheduler, since CarillonModule was given `connect`");
    },
  };
}

/** Holds the hooks that let tasks run. */
class CarillonTasksModule {}

/**
 * Nest starts modules from the furthest to the nearest, and destroys them in reverse. Being nearer than the root, this
 * one lets tasks run only while all that they may use is open: a provider's `onModuleDestroy` comes after the drain.
 */
function taskHooks(lifecycle: Lifecycle, modules: ModulesContainer): object {
  for (const module of modules.values()) if (module.metatype === CarillonTasksModule) module.distance = -1;
  return { onApplicationBootstrap: () => lifecycle.startTasks(), onModuleDestroy: () => lifecycle.drain() };
}

export interface CarillonModuleAsyncOptions
  extends Pick<ModuleMetadata, "imports">, Pick<FactoryProvider<CarillonModuleOptions>, "useFactory" | "inject"> {}

const OPTIONS = Symbol("CarillonModuleOptions");

/** Each would start a scheduler and find every task, yet only one would be told to let them run. */
function createLifecycle(options: CarillonModuleOptions, modules: ModulesContainer): Lifecycle {
  if ([...modules.values()].filter((module) => module.hasProvider(OPTIONS)).length === 1)
    return new Lifecycle(options, modules);
  const remedy = "it is global, so keep only the one in the root module";
  throw new CarillonError("invalid", `CarillonModule.forRoot is imported more than once; ${remedy}`);
}

/** Import it once. It is global. */
export class CarillonModule {
  static forRoot(options: CarillonModuleOptions = {}): DynamicModule {
    return CarillonModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports = [], useFactory, inject = [] }: CarillonModuleAsyncOptions): DynamicModule {
    const hooks = { provide: "task hooks", useFactory: taskHooks, inject: [Lifecycle, ModulesContainer] };
    return {
      module: CarillonModule,
      global: true,
      imports: [...imports, { module: CarillonTasksModule, providers: [hooks] }],
      providers: [
        { provide: OPTIONS, useFactory, inject },
        { provide: Lifecycle, useFactory: createLifecycle, inject: [OPTIONS, ModulesContainer] },
        { provide: CarillonClient, useFactory: createClient, inject: [Lifecycle] },
      ],
      exports: [CarillonClient, Lifecycle],
    };
  }
}

import { ContextIdFactory, ModuleRef, type ModulesContainer } from "@nestjs/core";
import type { TaskRun } from "../executor/run.js";
import { aboutTask, task, type Task } from "../executor/task.js";
import { CarillonError } from "../model/errors.js";
import { markedMethodsOf } from "./decorators.js";

type NestModule = NonNullable<ReturnType<ModulesContainer["get"]>>;
type Provider = NonNullable<ReturnType<NestModule["providers"]["get"]>>;
type Instance = Record<string | symbol, (run?: TaskRun<unknown>) => unknown>;

/** A provider that is request-scoped or transient is made anew for each run, which is its `REQUEST`. */
async function instanceFor(module: NestModule, provider: Provider, run: TaskRun<unknown>): Promise<Instance> {
  if (provider.isDependencyTreeStatic() && !provider.isTransient) return provider.instance as Instance;
  const injector = module.getProviderByKey<ModuleRef>(ModuleRef).instance;
  const contextId = ContextIdFactory.create();
  injector.registerRequestByContextId(run, contextId);
  return injector.resolve(provider.token, contextId);
}

/** A task for each marked method of the application's providers and controllers. None is called before `ready`. */
export function discoverTasks(modules: ModulesContainer, ready: Promise<void>): Task[] {
  // One instance may be provided under several tokens.
  const seen = new Set<object>();
  const places = new Map<string, string>();
  const claim = (name: string, place: string): void => {
    const other = places.get(name);
    places.set(name, place);
    if (other === undefined) return;
    const remedy = "Provide a class in only one module, and give each decorator a name of its own";
    throw new CarillonError("invalid", `Two tasks are named "${name}": ${other} and ${place}. ${remedy}`);
  };
  const tasksOf = (module: NestModule, provider: Provider): Task[] => {
    const instance = Object(provider.instance) as object;
    if (provider.isAlias || seen.has(instance)) return [];
    seen.add(instance);
    return markedMethodsOf(instance).map(({ key, isTask, options, name: given }) => {
      const method = `${instance.constructor.name}.${String(key)}`;
      const name = given ?? method;
      claim(name, `${method} in ${module.name}`);
      return task(name, aboutTask(name, options), async (run) => {
        await ready;
        const target = await instanceFor(module, provider, run);
        if (isTask) return target[key]!(run);
        await target[key]!();
      });
    });
  };
  return [...modules.values()].flatMap((module) =>
    [...module.providers.values(), ...module.controllers.values()].flatMap((provider) => tasksOf(module, provider)),
  );
}

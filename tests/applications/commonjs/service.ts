/** Compiled to CommonJS. It also imports the package as an ES module, and so has two copies of it. */
import assert from "node:assert/strict";
import { CarillonError, ChildError, PermanentError, PostponeError, startScheduler, task } from "carillon";
import { runTask } from "carillon/testing";
import { fromKnex } from "carillon/transactions";

declare module "carillon" {
  interface AppContext {
    greeting: string;
  }
}

const greet = task<{ name: string }>("greet", ({ data, context }) => `${context.greeting}, ${data.name}`);

async function main() {
  const other = await import("carillon");
  assert.notEqual(other.task, task);
  assert.equal(typeof fromKnex, "function");

  const refuse = other.task("refuse", { retry: { maxAttempts: 3 } }, () => Promise.reject(new other.PermanentError()));
  const scheduler = await startScheduler({ store: "memory:", tasks: [greet, refuse], context: { greeting: "Hello" } });
  const greeted = await scheduler.runs.schedule(greet, { data: { name: "Quito" } });
  assert.equal((await scheduler.runs.wait(greeted.id)).result, "Hello, Quito");
  const refused = await scheduler.runs.schedule(refuse);
  assert.equal((await scheduler.runs.wait(refused.id)).attempts.length, 1);
  assert.equal((await runTask(refuse)).permanent, true);
  assert.ok(other.isTask(greet));

  // @ts-expect-error There is no such policy.
  const refusal = scheduler.jobs.put({ name: "a", overlap: "never" });
  await assert.rejects(refusal, (error) => error instanceof other.CarillonError);
  assert.ok(new other.PermanentError() instanceof PermanentError);
  assert.ok(new other.PostponeError("1s") instanceof PostponeError);
  assert.ok(Object.create(other.ChildError.prototype) instanceof ChildError);
  class Own extends PermanentError {}
  assert.ok(new Own() instanceof Own && !(new PermanentError() instanceof Own));
  assert.ok(!(new Error() instanceof CarillonError));
  await scheduler.stop();
  console.log("Done.");
}

void main();

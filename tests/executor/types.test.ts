import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { TestProcess, tempDir } from "../support/process.js";

const PROGRAM = `
import { type Api, httpTask, shellTask, startExecutor, task, type Task, type TaskInput } from "carillon";
import { z } from "zod";

declare module "carillon" {
  interface AppContext { bucket: string }
}
const schema = z.object({ n: z.string().transform(Number) });
const typed = task("typed", { schema, every: "1s" }, async ({ data, context }) => data.n.toFixed() + context.bucket);
const shell = shellTask("shell", { schema, command: ["true"], args: ({ n }) => [n.toFixed()] });
const web = httpTask("web", { schema, url: "http://host", path: ({ n }) => [n.toFixed()] });
const own = task<{ id: number }, number, { rate: number }>("own", ({ data, context }) => data.id * context.rate);
export const result: Task<{ n: string }, string> = typed;
export const input: TaskInput<typeof typed> & TaskInput<typeof shell> & TaskInput<typeof web> = { n: "1" };
// @ts-expect-error: the scheduling side gives the schema's input
export const output: TaskInput<typeof typed> = { n: 1 };
// @ts-expect-error: no such member
task("t", ({ context }) => context.other);
// @ts-expect-error: no such option
task("t", { chron: "* * * * *" }, () => {});
declare const api: Api;
const dated = task("dated", async () => ({ at: new Date(), list: [1] }));
const { id } = await api.runs.schedule(own, { data: { id: 1 } });
(await api.runs.wait(id)).result?.toFixed();
(await api.runs.wait(await api.runs.schedule(dated))).result?.at.toUpperCase();
(await api.runs.wait((await api.runs.schedule(typed, [{ data: { n: "1" } }]))[0]!.id)).result?.toUpperCase();
(await api.runs.wait<number>("stored" as string)).result?.toFixed();
await api.runs.wait(await api.runs.schedule("by name"));
// @ts-expect-error: the result is a number
(await api.runs.wait(id)).result?.toUpperCase();
// @ts-expect-error: the task needs data
await api.runs.schedule(own);
// @ts-expect-error: likewise
await api.runs.schedule(own, { in: "1s" });
// @ts-expect-error: likewise
await api.runs.schedule(own, [{ in: "1s" }]);
await api.jobs.put({ name: "a", task: own, data: { id: 1 }, triggers: [{ every: "1s" }] });
await api.jobs.put({ name: "a", task: own, triggers: [{ every: "1s", data: { id: 1 } }] });
await api.jobs.put([{ name: "a", task: own, data: { id: 1 } }, { name: "b", task: dated }, { name: "c", task: "c" }]);
await api.jobs.put([1, 2].map((n) => ({ name: "a" + n, task: own, data: { id: n } })));
// @ts-expect-error: the task needs data
await api.jobs.put({ name: "a", task: own, triggers: [{ every: "1s" }] });
// @ts-expect-error: the id is a number
await api.jobs.put([{ name: "a", task: own, data: { id: "1" } }, { name: "b", task: dated }]);
task("parent", async ({ step }) => {
  (await step.run("when", async () => new Date())).toUpperCase();
  (await step.call("one", own, { data: { id: 1 } })).toFixed();
  (await step.call("many", own, [{ data: { id: 1 } }]))[0]?.toFixed();
  (await step.call("no data", dated)).at.toUpperCase();
  (await api.runs.wait(await step.schedule("later", own, { data: { id: 1 } }))).result?.toFixed();
  // @ts-expect-error: the task needs data
  await step.call("none", own);
  // @ts-expect-error: a child takes no key
  await step.call("keyed", own, { data: { id: 1 }, key: "k" });
});
await startExecutor({ tasks: [typed, shell, web, own], context: { bucket: "b" }, middleware: [(run) => run.context.bucket] });
`;

test("schemas and the context give types to tasks and to whoever schedules them", async () => {
  const cwd = tempDir();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(resolve("."), join(cwd, "node_modules/carillon"));
  for (const name of ["zod", "@types"]) symlinkSync(resolve("node_modules", name), join(cwd, "node_modules", name));
  writeFileSync(join(cwd, "program.mts"), PROGRAM);
  const flags = "--noEmit --strict --skipLibCheck --module nodenext --types node program.mts".split(" ");
  const { code, output } = await new TestProcess(resolve("node_modules/.bin/tsc"), flags, { cwd }).exited;
  expect({ code, output }).toEqual({ code: 0, output: "" });
});

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { createJiti } from "jiti";
import { expect, it, vi } from "vitest";
import { addImportCommand } from "../../src/cli/import.js";
import { parseJobsFile } from "../../src/files/index.js";
import { saved } from "../files/scratch.js";
import { runCli } from "../support/process.js";
import { fixture, imported } from "./support.js";

async function run(...args) {
  const program = new Command().exitOverride();
  addImportCommand(program);
  const spies = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, "write").mockReturnValue(true));
  try {
    await program.parseAsync(["import", "quartz", ...args], { from: "user" });
    return spies.map((spy) => spy.mock.calls.map(([text]) => text).join(""));
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

it("prints jobs and a report, and writes the other files without overwriting an edit", async () => {
  const [env] = saved({ "carillon.env": "" });
  const tasks = join(dirname(env), "tasks.ts");
  const args = [fixture("spring.xml"), fixture("app.properties"), "--env-out", env, "--tasks-out", tasks];
  const [yaml, report] = await run(...args, "--executor", "office", "--group", "DEFAULT");
  const { jobs } = parseJobsFile("jobs.yaml", yaml);
  expect(jobs.map(({ name, executor }) => `${executor}/${name}`)).toEqual(["office/sendJob", "office/WarmUp"]);
  expect(report).toMatch(/^Imported 2 jobs, 2 triggers/);
  expect(readFileSync(env, "utf8")).toBe(
    "CARILLON_CLUSTER=back_office\nCARILLON_CONCURRENCY=25\nCARILLON_START_DELAY=30s\nCARILLON_STANDBY=true\n",
  );

  const [json] = await run(...args, "--executor", "office", "--group", "default", "--json");
  expect(parseJobsFile("jobs.json", json).jobs).toEqual(jobs);

  writeFileSync(tasks, "// mine");
  await expect(run(...args)).rejects.toThrow("tasks.ts: exists already");
  expect(readFileSync(tasks, "utf8")).toBe("// mine");
});

it("fails, and writes nothing, when it finds no job", async () => {
  const [yaml, env] = saved({ "application.yml": "spring.quartz.scheduler-name: Ledger", "carillon.env": "" });
  const { code, stdout, stderr } = await runCli(["import", "quartz", yaml, "--env-out", env]);
  expect(code).toBeGreaterThan(0);
  expect(stderr).toContain("no job was found");
  expect(stdout + readFileSync(env, "utf8")).toBe("");
});

it("writes a tasks file that loads, whatever the tasks are called", async () => {
  const names = ["class", "9 lives", "a-b", "a.b", "结算", "对账", 'say "hi" \\ */'];
  const job = (name) => `<bean class="a.JobDetailBean" p:jobClass="a.Remote" p:name='${name}'>
    <property name="jobDataAsMap"><map><entry key="executorBean"><bean p:executorName="x"/></entry></map></property></bean>`;
  const { tasks } = await imported(saved({ "spring.xml": `<beans>${names.map(job).join("")}</beans>` }));
  const alias = { carillon: fileURLToPath(new URL("../../dist/executor/task.js", import.meta.url)) };
  const loaded = await createJiti(import.meta.url, { alias, fsCache: false }).import(saved({ "tasks.ts": tasks })[0]);
  expect(new Set(Object.values(loaded).map(({ name }) => name))).toEqual(new Set(names));
});

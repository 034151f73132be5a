import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, it } from "vitest";
import { configFiles } from "../../src/cli/dev/config-files.js";
import { connect } from "../../src/index.js";
import { folderWith } from "../support/folder.js";
import { killProcesses, startNode } from "../support/process.js";
import { INSTALL_TIME, packedCommand } from "./kit.js";

afterEach(killProcesses);

const tasksWith = (imports: string) => `
  import { task } from "carillon";
  ${imports}
  export const greet = task("greet", () => greeting);`;

async function startDev(files: Record<string, string>, ...args: string[]) {
  const cwd = folderWith(files);
  const dev = startNode([await packedCommand(), "dev", "tasks.ts", "--listen", "0", ...args], { cwd });
  const [, url, token] = await dev.waitFor(/Dashboard: (\S+)\/#token=(\S+)\n/);
  // The first address and token serve throughout.
  const client = connect({ url, token });
  return {
    dev,
    client,
    run: async (name: string) => (await client.runs.wait((await client.runs.schedule(name)).id)).result,
    /** Saves by renaming, as many editors do. */
    save: async (name: string, text: string, expected = /Dashboard: /) => {
      const from = dev.output.length;
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      writeFileSync(join(cwd, "draft"), text);
      renameSync(join(cwd, "draft"), join(cwd, name));
      await dev.waitFor(expected, { from });
    },
  };
}

// One process serves all these steps, since each start takes a second.
it(
  "follows imports and the jobs file, lets tasks finish, and outlasts broken files",
  { timeout: INSTALL_TIME },
  async () => {
    const slow = `export const slow = task("slow", async () => {
    console.log("Waiting to be stopped.");
    await new Promise((done) => process.once("message", () => setTimeout(done, 200)));
  });`;
    const files = {
      "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
      "tasks.ts": tasksWith(`import { greeting } from "@/greeting.js"; ${slow}`),
      "lib/greeting.ts": 'import { name } from "./name.mjs"; export const greeting: string = `Hello, ${name}`;',
      "lib/name.mjs": 'export const name = "Oslo";',
      "jobs.yaml": "jobs: [{ name: a, task: greet }]",
    };
    const { dev, client, run, save } = await startDev(files, "--jobs", "jobs.yaml");
    const { id } = await client.runs.schedule("slow");
    await dev.waitFor(/Waiting to be stopped/);
    await save("lib/name.mjs", 'export const name = "Lima";', /Reloading, since lib\/name.mjs changed[^]*Dashboard: /);
    expect(await run("greet")).toBe("Hello, Lima");
    expect(await client.runs.get(id)).toMatchObject({ state: "succeeded", attempts: [{}] });

    const missing = /error: Cannot load the tasks file.*new\/text[^]*The last version goes on running/;
    await save("lib/greeting.ts", 'export { greeting } from "../new/text.js";', missing);
    expect(await run("greet")).toBe("Hello, Lima");
    await save("new/text.ts", 'export const greeting = "Hi";');
    expect(await run("greet")).toBe("Hi");

    const refusedByStore = "jobs: [{ name: b, task: greet, triggers: [{ dependsOn: [absent] }] }]";
    await save("jobs.yaml", refusedByStore, /error: jobs.yaml:1: [^]*Nothing runs until this is mended/);
    await save("jobs.yaml", "jobs: [{ name: b, task: greet }]");
    expect((await client.jobs.list()).items).toMatchObject([{ name: "b" }]);
    expect(await dev.kill("SIGTERM")).toMatchObject({ code: 0, stderr: expect.not.stringContaining("Another") });
  },
);

it("watches what a tsconfig.json extends", () => {
  const folder = folderWith({
    "app/tsconfig.json": '\uFEFF{ // shared\r\n "extends": ["@tsconfig/node20", "../tsconfig.base"], }',
    "tsconfig.base.json": '{ "extends": "./config/paths.json" }',
    "config/paths.json": '{ "extends": "../tsconfig.base.json" }',
  });
  const inside = configFiles(join(folder, "app")).filter((path) => path.startsWith(folder));
  const expected = ["app/tsconfig.json", "tsconfig.json", "tsconfig.base.json", "config/paths.json"];
  expect(inside).toEqual(expected.map((path) => join(folder, path)));
});

it("runs tasks in its own process with --no-reload", { timeout: INSTALL_TIME }, async () => {
  const { dev, run } = await startDev({ "tasks.ts": tasksWith("const greeting = process.pid;") }, "--no-reload");
  expect(await run("greet")).toBe(dev.pid);
});

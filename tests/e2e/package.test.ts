import { cpSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, it } from "vitest";
import { folderWith, ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { tempDir, TestProcess } from "../support/process.js";

const INSTALL_TIME = 600_000;
const [tasksFile, program] = codeBlocks(readFileSync(join(ROOT, "README.md"), "utf8"))
  .filter(({ info }) => info === "ts")
  .map(({ code }) => code);

const CONSUMER = `
import { connect, nextFireTimes, type Run, startScheduler, task } from "carillon";
import { runTask } from "carillon/testing";

const greet = task<{ name: string }>("greet", ({ data }) => data.name.length);
const scheduler = await startScheduler({ tasks: [greet] });
export const runs: Run[] = (await connect().runs.list({ state: "failed" })).items;
export const times: Date[] = nextFireTimes({ cron: "* * * * *" });
await runTask(greet, { data: { name: "x" } });
// @ts-expect-error: there is no such policy
await scheduler.jobs.put({ name: "greet", overlap: "never" });
`;

// Under `npm test`, npm's own variables would point a nested npm at this checkout.
const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) => (/^(npm_|VITEST|NODE_ENV$)/.test(name) ? [[name, undefined]] : [])),
  ),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
};

async function succeed(cwd: string, command: string, ...args: string[]): Promise<string> {
  const { code, output, stdout } = await new TestProcess(command, args, { cwd, env, input: "" }).exited;
  expect(code, output).toBe(0);
  return stdout;
}

/** Runs a command that starts `carillon dev`, until `hello` has fired twice. Resolves to its output. */
async function watchHello(cwd: string, command: string, ...args: string[]): Promise<string> {
  const started = new TestProcess(command, args, { cwd, env, orphanSignal: "SIGTERM" });
  let pid = started.pid;
  try {
    const [, url] = await started.waitFor(/Dashboard: (\S+)\/#token=/, { timeout: INSTALL_TIME });
    ({ pid } = JSON.parse(readFileSync(join(cwd, ".carillon/dev.json"), "utf8")));
    await started.waitFor(/hello succeeded[^]*hello succeeded/);
    const page = await fetch(url);
    expect([page.status, await page.text()]).toEqual([200, expect.stringMatching(/<html/i)]);
  } finally {
    if (started.running) process.kill(pid, "SIGTERM");
  }
  const { code, output } = await started.exited;
  expect(code, output).toBe(0);
  return output;
}

async function installAndRun(spec: string): Promise<string> {
  const cwd = folderWith({ "tasks.ts": tasksFile, "program.mts": program, "consumer.mts": CONSUMER });
  await succeed(cwd, "npm", "install", "--prefix", ".", spec);
  await watchHello(cwd, "npx", "--no", "carillon", "dev", "tasks.ts");
  // Compiling checks the published types too, since the libraries' declarations are not skipped.
  const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--types", "node"];
  await succeed(cwd, join(ROOT, "node_modules/.bin/tsc"), ...flags, "program.mts", "consumer.mts");
  return succeed(cwd, process.execPath, "program.mjs");
}

// All of it works on a clone, since building here would rewrite the dist/ that other tests are running.
describe("a fresh clone", { timeout: INSTALL_TIME }, () => {
  const clone = tempDir();
  let firstStart: string;

  beforeAll(async () => {
    const made = new Set(["node_modules", "dist", ".git", ".carillon"]);
    cpSync(ROOT, clone, { recursive: true, filter: (path) => !made.has(basename(path)) });
    const git = (...args: string[]) =>
      succeed(clone, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args);
    await git("init");
    await git("add", "--all");
    await git("commit", "--no-gpg-sign", "--no-verify", "--message=All");
    firstStart = await watchHello(clone, "npm", "start");
  }, INSTALL_TIME);

  it("fires jobs on npm start alone, with no warning and nothing for git to see", async () => {
    expect(firstStart).not.toMatch(/npm warn install-scripts|"level":"error"/);
    expect(await succeed(clone, "git", "status", "--porcelain")).toBe("");
  });

  it("packs into a tarball that runs the README's examples", async () => {
    const destination = tempDir();
    await succeed(clone, "npm", "pack", "--pack-destination", destination);
    expect(await installAndRun(join(destination, readdirSync(destination)[0]))).toContain("succeeded");
  });

  it("installs from git and runs the README's examples", async () => {
    expect(await installAndRun(`git+${pathToFileURL(clone).href}`)).toContain("succeeded");
  });
});

import { cpSync, existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, it } from "vitest";
import { INSTALL_TIME, packedProduct } from "../applications/kit.js";
import { folderWith, ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { succeed, tempDir, TestProcess, USERS_ENVIRONMENT } from "../support/process.js";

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

/** Runs a command that starts `carillon dev`, until `hello` has fired twice. Resolves to its output. */
async function watchHello(cwd: string, command: string, ...args: string[]): Promise<string> {
  const started = new TestProcess(command, args, { cwd, env: USERS_ENVIRONMENT, orphanSignal: "SIGTERM" });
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
  expect(existsSync(join(cwd, "node_modules/@nestjs"))).toBe(false);
  await watchHello(cwd, "npx", "--no", "carillon", "dev", "tasks.ts");
  // Compiling checks the published types too, since the libraries' declarations are not skipped.
  const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--types", "node"];
  await succeed(cwd, join(ROOT, "node_modules/.bin/tsc"), ...flags, "program.mts", "consumer.mts");
  return succeed(cwd, process.execPath, "program.mjs");
}

it("runs the README's examples from the tarball", { timeout: INSTALL_TIME }, async () => {
  expect(await installAndRun(await packedProduct())).toContain("succeeded");
});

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

  it("installs from git and runs the README's examples", async () => {
    expect(await installAndRun(`git+${pathToFileURL(clone).href}`)).toContain("succeeded");
  });
});

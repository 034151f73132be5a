import { readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { afterEach, expect, it, onTestFinished } from "vitest";
import { toHostName } from "../../src/model/ids.js";
import { folderWith, ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { CLI, freePort, killProcesses, runCli, startCli, TestProcess } from "../support/process.js";

const blocks = codeBlocks(readFileSync(join(ROOT, "docs/moving/crontab.md"), "utf8"));
const written = (language: string) => blocks.filter(({ info }) => info === language).map(({ code }) => code);

afterEach(killProcesses);

it("leads from a crontab to the first run, on an executor that serves a second one too", async () => {
  const cwd = folderWith({ "my.cron": written("crontab")[0]! });
  const address = `127.0.0.1:${await freePort()}`;
  const [importing, scheduler, executor, run] = written("sh").map((code) => code.replace("127.0.0.1:7420", address));
  const script = [
    `carillon() { "${process.execPath}" "${CLI}" "$@"; }`,
    // With job control each program has a process group. They are ended when the shell is.
    `trap 'for job in $(jobs -p); do kill -- -$job; done; wait' EXIT; set -m`,
    importing,
    // A second import for the same executor has a namesake of the manual's command.
    `echo '@daily df() { echo "The other one"; }; df' | carillon import crontab - --user "$(id -un)" --zone UTC \\
      --executor servers --labels web --commands-out web.yaml > web-jobs.yaml`,
    scheduler,
    executor!.replace("commands.yaml", "commands.yaml web.yaml --labels web"),
    "read",
    run,
    "carillon apply web-jobs.yaml && carillon jobs run web/df --wait",
  ];
  const options = { cwd, env: { CARILLON_LISTEN: address }, orphanSignal: "SIGTERM" } as const;
  const shell = new TestProcess("bash", ["-ec", script.join("\n")], options);
  onTestFinished(async () => {
    await shell.kill("SIGTERM");
  });
  await Promise.all([shell.waitFor(/Scheduler started/), shell.waitFor(/Executor started/)]);
  shell.child.stdin.end("\n");

  const { code, output } = await shell.exited;
  expect(code, output).toBe(0);
  expect(output).toMatch(/Checked in 2\d{3}\n/);
  expect(output).toMatch(/web\/df.* succeeded .*The other one/);
  expect(output).toMatch(new RegExp(`ops/df +succeeded .* ${toHostName(hostname())} `));
  expect(statSync(join(cwd, "commands.yaml")).mode & 0o777).toBe(0o600);
});

it("tries a crontab of other hosts under dev", async () => {
  const cwd = folderWith({ "cron.d/web": "0 0 31 2 * no-such-user true\n" });
  const flags = ["--zone", "UTC", "--hosts", "web1,web2", "--labels", "web", "--group", "web"];
  const imported = await runCli(["import", "crontab", "cron.d", ...flags], { cwd });
  const jobs = join(folderWith({ "jobs.yaml": imported.stdout }), "jobs.yaml");
  const dev = startCli(["dev", "commands.yaml", "--jobs", jobs, "--listen", "0", "--store", "memory:"], { cwd });
  await dev.waitFor(/Dashboard: /);
  expect(dev.output).toContain("so the commands that name that user will fail");
  const { code, output } = await runCli(["jobs", "run", "web/true", "--wait"], { cwd });
  expect([code, output.match(/failed on \w+(?=.*has no user "no-such-user")/g)]).toEqual([
    1,
    ["failed on web1", "failed on web2"],
  ]);
});

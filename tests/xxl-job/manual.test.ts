import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { CLI, freePort, startNode, tempDir, TestProcess } from "../support/process.js";
import { describeWith } from "../support/stores.js";
import { TOKEN } from "./scripted-instance.js";
import { adminDatabase } from "./tables.js";

describeWith(["mariadb"], "the manual", () => {
  it("leads from XXL-JOB's database to the first run, and from that trial to a cut-over", async () => {
    const job = {
      executor_handler: "closeOrders",
      executor_param: "30m",
      schedule_type: "CRON",
      schedule_conf: "0 0 2 * * ?",
    };
    const [node, gateway] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const page = readFileSync(join(ROOT, "docs/moving/xxl-job.md"), "utf8")
      .replace("2027-10-01", "2097-10-01")
      .replaceAll("mysql://reader@db/xxl_job", await adminDatabase([job]))
      .replaceAll("127.0.0.1:7420", node)
      .replace("0.0.0.0:8080", gateway);
    const [importing, starting, running, cutOver] = codeBlocks(page).flatMap(({ info, code }) =>
      info === "sh" ? code : [],
    );
    const [, endTrial] = /`(carillon jobs delete .*?)`/.exec(page)!;
    const show = "carillon jobs get shop/closeOrders-1 --json";

    const carillon = `carillon() { "${process.execPath}" "${CLI}" "$@"; }`;
    // With job control each program has a process group. They are ended with the shell.
    const ending = `trap 'for job in $(jobs -p); do kill -- -$job; done; wait' EXIT; set -m`;
    const cwd = tempDir();
    const shell = new TestProcess(
      "bash",
      ["-ec", [carillon, ending, importing, starting, "read", running, endTrial, cutOver, show].join("\n")],
      {
        cwd,
        env: { CARILLON_XXL_JOB_TOKEN: TOKEN },
        orphanSignal: "SIGTERM",
      },
    );
    onTestFinished(() => void shell.child.stdin.end());
    await shell.waitFor(/is the active one/);
    const port = String(await freePort());
    const script = join(ROOT, "tests/xxl-job/application.cjs");
    const application = startNode([script, `http://${gateway}/xxl-job-admin`, TOKEN, port], { cwd });
    onTestFinished(() => void application.kill());
    await shell.waitFor(/has joined the pool shop/);

    shell.child.stdin.write("\n");
    const { code, stdout, output } = await shell.exited;
    expect(code, output).toBe(0);
    expect(stdout).toContain("Closing orders older than 30m");
    expect(stdout).toContain(`127.0.0.1:${port}`);
    // The first 02:00 in Shanghai after the cut-over.
    expect(stdout).toMatch(/"nextFireAt": ?"2097-10-01T18:00:00/);
  });
});

import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { folderWith, ROOT } from "../support/folder.js";
import { codeBlocks } from "../support/markdown.js";
import { CLI, freePort, TestProcess } from "../support/process.js";
import { describeWith } from "../support/stores.js";

const blocks = codeBlocks(readFileSync(join(ROOT, "docs/moving/quartz.md"), "utf8"));
const written = (language) => blocks.filter(({ info }) => info === language).map(({ code }) => code);

describeWith(["java", "quartz", "gson"], "the manual", () => {
  it("leads from Quartz's files to the first run", async () => {
    const cwd = folderWith({ "src/Tally.java": written("java")[0], "quartz_jobs.xml": written("xml")[0] });
    for (const folder of ["lib", "node_modules"]) mkdirSync(join(cwd, folder));
    symlinkSync(ROOT, join(cwd, "node_modules/carillon"));
    for (const jar of ["quartz2", "slf4j-api", "gson"])
      symlinkSync(`/usr/share/java/${jar}.jar`, join(cwd, `lib/${jar}.jar`));

    const port = await freePort();
    const env = {
      ADAPTER_URL: `http://127.0.0.1:${port}`,
      CARILLON_LISTEN: `127.0.0.1:${await freePort()}`,
      // A JVM that lives for seconds spends more on optimising than that gains.
      JAVA_TOOL_OPTIONS: "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    };
    const carillon = `carillon() { "${process.execPath}" "${CLI}" "$@"; }`;
    const shell = (script) =>
      new TestProcess("bash", ["-ec", `${carillon}\n${script}`], { cwd, env, orphanSignal: "SIGTERM" });
    const [importing, adapter, dev, runOnce] = written("sh");
    // With job control each program has a process group. They are ended when the shell's input closes.
    const ending = `trap 'for job in $(jobs -p); do kill -- -$job; done; wait' EXIT; set -m`;
    const first = shell(
      [ending, importing, adapter.replace("8080", String(port)), `${dev.trim()} &`, "read"].join("\n"),
    );
    onTestFinished(async () => {
      first.child.stdin.end();
      await first.exited;
    });
    await first.waitFor(/Dashboard: /);

    for (const count of [1, 2]) {
      const { code, output } = await shell(runOnce).exited;
      expect([code, output]).toEqual([0, expect.stringContaining(`Counted to ${count}`)]);
    }
  });
});

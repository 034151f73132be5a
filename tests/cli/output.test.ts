import type { Command } from "commander";
import { expect, it } from "vitest";
import { newEntries } from "../../src/cli/follow.js";
import { variablesOf } from "../../src/cli/kit/environment.js";
import { table } from "../../src/cli/kit/output.js";
import { createProgram } from "../../src/cli/program.js";
import { AttemptLog } from "../../src/executor/attempt-log.js";
import { folderWith } from "../support/folder.js";
import { CLI, runCli, startNode, TestProcess } from "../support/process.js";

it("lines up Chinese, emoji and accents, and keeps each row on one line", async () => {
  const rows = [
    ["abcde", 1],
    ["结算", 2],
    ["👩‍👩‍👧", 3],
    ["e\u0301", 4],
    ["a\n\x1b\u202E", null],
  ];
  expect((await table(rows)).split("\n")).toEqual([
    "abcde  1",
    "结算   2",
    "👩‍👩‍👧     3",
    "e\u0301      4",
    "a \uFFFD\uFFFD   -",
  ]);
});

it("says a schedule in words, with local times and instants", async () => {
  const args = ["next", "0 9 * * MON", "--zone", "Europe/Berlin", "--after", "2027-03-20", "--count", "2"];
  expect((await runCli(args)).stdout.split("\n")).toEqual([
    expect.stringMatching(/09:00.*Monday.*Europe\/Berlin/),
    "Mon 2027-03-22 09:00:00  2027-03-22T08:00:00Z",
    "Mon 2027-03-29 09:00:00  2027-03-29T07:00:00Z",
    "",
  ]);
  expect(JSON.parse((await runCli([...args, "--json"])).stdout)).toEqual([
    "2027-03-22T08:00:00.000Z",
    "2027-03-29T07:00:00.000Z",
  ]);
  expect(await runCli(["next", "0 0 0 1 1 ? 2001", "--json"])).toMatchObject({ code: 0, stdout: "[]\n" });
});

const LONG = ["next", "* * * * * ?", "--count", "50000", "--json"];
const inShell = (rest: string) =>
  new TestProcess("bash", ["-o", "pipefail", "-c", `"$@" ${rest}`, "bash", process.execPath, CLI, ...LONG]).exited;

it("writes all of a long output to a pipe", async () => {
  expect(JSON.parse((await inShell("| cat")).stdout)).toHaveLength(50_000);
});

it("is quiet when the pipe closes", async () => {
  expect(await inShell("| head -1")).toMatchObject({ code: 0, stdout: "[\n", stderr: "" });
});

it.runIf(process.platform === "linux")("fails when the disk is full", async () => {
  expect(await inShell("> /dev/full")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*ENOSPC.*\n$/),
  });
});

it("loads no heavy library to show help", async () => {
  const cwd = folderWith({
    "hooks.mjs": `import { writeSync } from "node:fs";
      export const load = (url, context, next) => (writeSync(2, url + "\\n"), next(url, context));`,
  });
  const { stderr } = await startNode(["--no-warnings", "--loader", "./hooks.mjs", CLI, "--help"], { cwd }).exited;
  expect(new Set(stderr.match(/(?<=node_modules\/)[^/]+/g))).toEqual(new Set(["commander", "fastest-levenshtein"]));
});

it("shows a verb's flags in its help", async () => {
  const { code, stdout } = await runCli(["help", "runs", "schedule"]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("--replace")]);
});

it("lists a variable for every flag, and gives no variable two meanings", () => {
  const all = (command: Command): Command[] => command.commands.flatMap((each) => [each, ...all(each)]);
  const meanings = new Map<string, string>();
  for (const command of all(createProgram())) {
    for (const option of command.options) {
      const [variable] = variablesOf(command, option);
      expect(command.helpInformation()).toContain(variable);
      expect(meanings.get(variable) ?? option.flags).toBe(option.flags);
      meanings.set(variable, option.flags);
    }
  }
  expect(meanings.get("CARILLON_IMPORT_QUARTZ_ZONE")).toBe("--zone <zone>");
});

it("follows a log past its cap, and marks only the lines that it really missed", () => {
  const log = new AttemptLog({ lines: 1000, bytes: 65_536, appends: false });
  let [written, earlier] = [0, []];
  const readAfter = (count: number) => {
    for (let i = 0; i < count; i++) log.add(0, "info", `line ${++written}`);
    const now = log.lines().map(([, level, message]) => ({ attempt: 1, at: "", level, message }));
    const fresh = newEntries(earlier, now);
    earlier = now;
    return fresh.map(({ message }) => message);
  };
  expect(readAfter(1000)).toHaveLength(1000);
  expect(readAfter(2)).toEqual(["line 1001", "line 1002"]);
  expect(readAfter(0)).toEqual([]);
  expect(readAfter(2000)[0]).toMatch(/^\[cut: /);
});

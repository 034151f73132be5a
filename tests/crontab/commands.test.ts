import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { findAccount } from "../../src/executor/command-user.js";
import { parseCommandsFile, readCommandsFile } from "../../src/files/commands-file.js";
import { runTask } from "../../src/testing/index.js";
import { folderWith } from "../support/folder.js";

const { username, homedir, uid } = userInfo();

async function run(entry: object | string, options = {}, defaults = {}) {
  const path = join(folderWith({ "c.json": JSON.stringify({ defaults, commands: { it: entry } }) }), "c.json");
  const outcome = await runTask((await readCommandsFile(path)).tasks[0]!, options);
  return { ...outcome, lines: outcome.log.map(({ text }) => text) };
}

describe("a commands file", () => {
  it("keeps words as they are written", () => {
    const text = `commands:
  007: true
  list: [sleep, 1.10, 007, no]
  noted: echo "it's" # isn't part of it
  full:
    command: |
      echo a: "b #1"
    env: { A: 007, B: True, C: 1e3 }
    keepBackground: yes
`;
    expect(parseCommandsFile("c.yaml", text).commands).toEqual({
      "007": { command: "true" },
      list: { command: ["sleep", "1.10", "007", "no"] },
      noted: { command: `echo "it's"` },
      full: { command: 'echo a: "b #1"\n', env: { A: "007", B: "True", C: "1e3" }, keepBackground: true },
    });
  });

  it.each([
    ["# nothing\n", "c.yaml: is empty"],
    ["jobs: []\n", "is a jobs file"],
    ["commands: {}\n", "holds no command"],
    ["commands:\n  a:\n  b: x\n", "c.yaml:2: commands.a"],
    ["commands:\n  a:\n    command: x\n    user:\n", "c.yaml:4: commands.a.user"],
    ["commands:\n  a:\n    command: x\n    usr: y\n", /c.yaml:4: .*unknown key "usr".*"user"/],
    ["commands:\n  a:\n    user: y\n", "commands.a.command: is required"],
    ["commands:\n  a: { command: x, env: { A B: c } }\n", "is not a variable's name"],
    ["commands:\n  a: { command: x, user: --help }\n", "is not a user's name"],
    ["commands:\n  a: { command: x, killAfter: 5 }\n", "unit"],
    ["commands:\n  a: x\n  a: y\n", 'c.yaml:3: duplicate key "a"'],
    ['commands:\n  a: echo "order #1"\n', "c.yaml:2: YAML reads this # as a comment"],
  ])("refuses %j", (text, message) => expect(() => parseCommandsFile("c.yaml", text)).toThrow(message));

  it("lays each command over the defaults, and gives it no input but its own", async () => {
    const defaults = { shell: "/bin/bash", env: { A: "1", B: "2" } };
    const entry = { command: 'echo "${BASH:+bash} $A$B $CARILLON_DATA [$(cat)]"', env: { B: "3" } };
    expect((await run(entry, { data: 7 }, defaults)).result).toBe("bash 13 7 []");
    expect((await run({ command: "cat", input: "a\nb" })).lines).toEqual(["a", "b"]);
  });
});

describe("keepBackground", () => {
  it("ends the run with its command, and lets a daemon go on writing", async () => {
    const cwd = folderWith();
    const daemon = `while [ -d "${cwd}" ] && [ ! -e go ]; do sleep 0.05; done; echo late && touch done`;
    const { outcome, lines } = await run({ command: `(${daemon}) & printf started`, cwd, keepBackground: true });
    writeFileSync(join(cwd, "go"), "");
    expect([outcome, lines]).toEqual(["succeeded", ["started"]]);
    await expect.poll(() => existsSync(join(cwd, "done")), { timeout: 30_000 }).toBe(true);
  });

  it("still ends the whole group of a run that is cancelled", async () => {
    const [cwd, stop] = [folderWith({ pid: "" }), new AbortController()];
    const entry = {
      command: '(trap "" TERM; sh -c "echo \\$PPID" > pid; exec sleep 600) & wait',
      cwd,
      keepBackground: true,
      killAfter: "50ms",
    };
    const running = run(entry, { signal: stop.signal });
    const pid = () => readFileSync(join(cwd, "pid"), "utf8").trim();
    await expect.poll(pid, { timeout: 30_000 }).not.toBe("");
    stop.abort();
    expect((await running).outcome).toBe("cancelled");
    const state = () => (existsSync(`/proc/${pid()}`) ? readFileSync(`/proc/${pid()}/stat`, "utf8") : ") Z");
    await expect.poll(state, { timeout: 30_000 }).toMatch(/\) Z/);
  });
});

describe("a command's user", () => {
  it("gives it that user's home, and none of the executor's variables but the locale", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("EXECUTORS_KEY", "secret");
    vi.stubEnv("LC_PAPER", "C");
    const { lines } = await run({ command: ["env"], user: username, env: { ODD: `'"$(x) \`y\` =` } });
    expect(lines).toEqual(
      expect.arrayContaining([
        `HOME=${homedir}`,
        `PWD=${homedir}`,
        `LOGNAME=${username}`,
        "LC_PAPER=C",
        `ODD='"$(x) \`y\` =`,
        "CARILLON_ATTEMPT=1",
      ]),
    );
    expect(lines.join()).not.toMatch(/EXECUTORS_KEY|CARRIED/);
  });

  it("fails the attempt if the user or the folder is missing", async () => {
    expect((await run({ command: "true", user: "no-such-user" })).error!.message).toBe(
      'This host has no user "no-such-user"',
    );
    const { outcome, lines } = await run({ command: "echo ran", user: username, cwd: "/no/such/folder" });
    expect([outcome, lines]).toEqual(["failed", [expect.stringContaining("/no/such/folder")]]);
  });

  it.runIf(uid !== 0)("needs root to be another", async () => {
    await expect(findAccount("root")).rejects.toThrow("Only an executor that runs as root");
  });

  describe.runIf(uid === 0)("under root", () => {
    it("has that user's groups, and none of root's", async () => {
      const members = readFileSync("/etc/group", "utf8").matchAll(/:([^:,\n]+)[^:\n]*$/gm);
      for (const user of ["nobody", ...[...members].slice(0, 1).map((found) => found[1]!)]) {
        const words = (text: unknown) => new Set(String(text).match(/\w+=|\d+\([^)]*\)/g));
        expect(words((await run({ command: "id", user })).result)).toEqual(words(execFileSync("id", [user])));
      }
    });

    it("enters no folder that the user cannot", async () => {
      const closed = folderWith({ "open/file": "" });
      chmodSync(closed, 0o700);
      expect((await run({ command: "ls", user: "nobody", cwd: join(closed, "open") })).outcome).toBe("failed");
    });

    it("lets no program that runs as root see the command's variables", async () => {
      // The loader then prints the user and the name of each program that starts.
      const { lines } = await run({ command: "true", user: "nobody", env: { LD_SHOW_AUXV: "1" } });
      const { uid: nobody } = await findAccount("nobody");
      expect(lines.filter((line) => line.startsWith("AT_EUID")).map((line) => Number(line.split(":")[1]))).toEqual([
        nobody,
      ]);
    });
  });
});

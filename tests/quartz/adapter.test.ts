import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { loadTasksFile } from "../../src/executor/tasks-file.js";
import { quartzTask } from "../../src/quartz/task.js";
import { runTask, startTestScheduler } from "../../src/testing/index.js";
import { saved } from "../files/scratch.js";
import { ROOT } from "../support/folder.js";
import { freePort, tempDir, TestProcess } from "../support/process.js";
import { programPath } from "../support/programs.js";
import { describeWith } from "../support/stores.js";
import { imported, NOW } from "./support.js";

const token = "a token of the adapter's";
const JARS = ["quartz2", "gson", "slf4j-api", "slf4j-simple"].map((jar) => `/usr/share/java/${jar}.jar`);
const SPRING = "org.springframework.scheduling.quartz";

const XML = `<beans>
  <bean id="mailer" class="com.example.Jobs$Mailer"/>
  <bean id="describe" class="${SPRING}.JobDetailFactoryBean" p:jobClass="com.example.Jobs$Describe">
    <property name="jobDataAsMap"><map>
      <entry key="limit" value="7"/><entry key="size"><value type="java.lang.Long">5</value></entry>
      <entry key="mailer" value-ref="mailer"/>
    </map></property>
  </bean>
  <bean id="nightly" class="${SPRING}.CronTriggerFactoryBean" p:jobDetail-ref="describe" p:cronExpression="0 15 3 * * ?"/>
  <bean id="send" class="${SPRING}.MethodInvokingJobDetailFactoryBean" p:targetObject-ref="mailer" p:targetMethod="send">
    <property name="arguments"><list><value>staff</value><value>2</value></list></property>
  </bean>
  <bean id="digest" class="${SPRING}.CronTriggerFactoryBean" p:jobDetail-ref="send" p:cronExpression="0 0 7 * * ?"/>
</beans>`;

describeWith(["java", "quartz", "gson"], "the Java adapter with real Quartz", () => {
  let application, url;
  beforeAll(async () => {
    const classes = tempDir();
    const sources = ["examples/java-adapter", "tests/quartz/java"].flatMap((folder) =>
      readdirSync(join(ROOT, folder)).flatMap((name) => (name.endsWith(".java") ? join(ROOT, folder, name) : [])),
    );
    const java = (...args) =>
      new TestProcess(
        programPath("java"),
        [
          "-XX:TieredStopAtLevel=1",
          "-Dfile.encoding=UTF-8",
          "-Dstdout.encoding=UTF-8",
          "-cp",
          [classes, ...JARS].join(":"),
          ...args,
        ],
        {
          env: { ADAPTER_TOKEN: token },
        },
      );
    const { code, output } = await java("com.sun.tools.javac.Main", "-d", classes, ...sources).exited;
    expect(code, output).toBe(0);
    application = java("Application");
    url = `http://127.0.0.1:${(await application.waitFor(/port (\d+)\s/))[1]}`;
  });
  afterAll(() => application?.kill());

  let runs = 0;
  const job = { group: "default", name: "job" };
  const run = (options, given = {}) =>
    runTask(quartzTask("job", { url, token, ...options }), { job, runId: `run-${++runs}`, ...given });
  const runClass = (name, given) => run({ class: `com.example.Jobs$${name}` }, given);
  const textOf = ({ log }) => log.map(({ text }) => text).join("\n");

  it("runs imported jobs through the imported tasks file, with their data and fire times", async () => {
    const { file, tasks } = await imported(saved({ "spring.xml": XML }), { zone: "UTC" });
    vi.stubEnv("ADAPTER_URL", url);
    vi.stubEnv("ADAPTER_TOKEN", token);
    const loaded = await loadTasksFile(saved({ "tasks.ts": tasks })[0]);
    const scheduler = await startTestScheduler({ tasks: loaded.tasks, now: new Date(NOW) });
    onTestFinished(() => scheduler.stop());
    for (const each of file.jobs) await scheduler.jobs.put(each);
    await scheduler.advance("2d");

    const resultsOf = async (name) => {
      const { items } = await scheduler.runs.list({ job: name });
      const all = await Promise.all(items.map(({ id }) => scheduler.runs.get(id)));
      return all.map(({ result, error }) => result ?? error).reverse();
    };
    const on = (day) => `2030-01-0${day}T03:15:00Z`;
    const described = (times) => ["DEFAULT.describe", "nightly", "0 15 3 * * ?", times, 7, 5, "Mailer"];
    expect(await resultsOf("describe")).toEqual([described([null, on(7), on(8)]), described([on(7), on(8), on(9)])]);
    expect(await resultsOf("send")).toEqual(["staff x3", "staff x3"]);
  });

  it("saves what a job changes in its data, with each value's class, even if it fails", async () => {
    const first = await runClass("Remember", { data: { first: true, note: "old" } });
    expect(first.error.message).toBe("The first run fails");
    const second = await runClass("Remember", { data: { first: true, note: "edited" }, state: first.state });
    expect(second.error ?? second.result).toBe("edited");
    expect(second.state).toEqual(first.state);
  });

  it("lets the runs of a class that disallows concurrency take turns, and loses no change", async () => {
    const both = await Promise.all([1, 2].map(() => runClass("Count", { data: { count: 0 } })));
    expect(new Set(both.map(({ state }) => state.data.count))).toEqual(new Set([1, 2]));
  });

  it("returns the log and Java's stack, after the refire that the job asks for", async () => {
    const failed = await runClass("Fail");
    expect(failed.error).toMatchObject({
      name: "java.lang.IllegalStateException",
      message: "The ledger is locked",
      stack: expect.stringMatching(
        /at com.example.Jobs\$Fail.execute\(Jobs.java:\d+\)[^]*Caused by: java.io.IOException/,
      ),
    });
    for (const line of ["plain 结算 100%s", "through SLF4J", "through the JDK"]) {
      expect(textOf(failed).split(line), line).toHaveLength(3);
    }
    await application.waitFor(/plain 结算/);
  });

  it("interrupts an InterruptableJob, and waits for its end", async () => {
    const stop = new AbortController();
    const waiting = runClass("Wait", { signal: stop.signal });
    expect((await run({ class: "com.example.Jobs", method: "awaitWait" })).outcome).toBe("succeeded");
    stop.abort();
    const stopped = await waiting;
    expect([stopped.outcome, textOf(stopped)]).toEqual(["cancelled", "Told to stop"]);
  });

  it.each([
    [{ class: "java.lang.System", method: "nanoTime" }, "not in the adapter's packages"],
    [{ bean: "runtime", method: "freeMemory" }, "not in the adapter's packages"],
    [{ class: "com.example.Jobs$Mailer" }, "is not an org.quartz.Job"],
    [{ class: "com.example.Missing" }, "com.example.Missing"],
    [{ class: "com.example.Jobs$Reschedule" }, "Scheduler.triggerJob is not available"],
    [{ class: "com.example.Jobs$Fail", token: "not the adapter's token" }, "The token is wrong"],
  ])("refuses %j", async (options, message) => {
    expect((await run(options)).error.message).toContain(message);
  });

  it("waits for an adapter that is restarting", async () => {
    const port = await freePort();
    const options = { url: `http://127.0.0.1:${port}`, bean: "mailer", method: "send" };
    const given = { data: { arguments: ["all", 1] } };
    const patient = run(options, given);
    const impatient = await run({ ...options, waitForAdapter: "1ms" }, given);
    expect(impatient.error.message).toContain("ECONNREFUSED");
    const relay = createServer((socket) => socket.pipe(connect(Number(new URL(url).port), "127.0.0.1")).pipe(socket));
    await once(relay.listen(port, "127.0.0.1"), "listening");
    onTestFinished(() => void relay.close());
    expect((await patient).result).toBe("all x2");
  });
});

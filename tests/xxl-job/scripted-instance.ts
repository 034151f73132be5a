import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../support/ports.js";

export const TOKEN = "the access token of these tests";
export type Version = "2.2" | "2.5" | "3.4" | "go";

const WRAPPER = "java.lang.reflect.InvocationTargetException\n\tat Method.invoke(Method.java:1)\n";

export async function post(url: string, body: unknown, token = TOKEN): Promise<any> {
  const headers = { "XXL-JOB-ACCESS-TOKEN": token };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/**
 * An application as XXL-JOB's protocol shows it, with each version's differences. It repeats a failed callback after a
 * moment, and not after 30 seconds. Its handlers are `echo`, `fail`, and `hold` and `stubborn`, which run until `finish`
 * is called with their parameter. A kill ends `hold` too.
 */
export class ScriptedInstance {
  /** Each request to run that it took. */
  readonly runs: any[] = [];
  readonly kills: number[] = [];
  /** The code of each answer to a callback, or 0 where there was none. */
  readonly answers: number[] = [];
  address = "";
  admins: string[] = [];
  /** While set, it accepts connections and answers nothing. */
  frozen: Promise<unknown> | undefined;
  private readonly threads = new Map<number, any>();
  private readonly logs = new Map<string, string[]>();
  private unfinished: any[] = [];
  private isStopped = false;
  private port = 0;
  private readonly server = createServer((request, response) => void this.serve(request, response));

  constructor(
    private readonly version: Version,
    private readonly token = TOKEN,
  ) {}

  async listen() {
    this.port ||= await freePort();
    await once(this.server.listen(this.port, "127.0.0.1"), "listening");
    this.address = `http://127.0.0.1:${this.port}`;
  }

  register(action = "registry") {
    return this.tell(action, { registryGroup: "EXECUTOR", registryKey: "shop", registryValue: `${this.address}/` });
  }

  closePort() {
    this.server.close().closeAllConnections();
  }

  /** Forgets its runs, as a process that restarts at once does. The files of their logs stay. */
  restart() {
    this.threads.clear();
    this.unfinished = [];
  }

  stop() {
    this.isStopped = true;
    this.closePort();
  }

  log(param: string, text: string) {
    for (const run of this.unfinished) if (run.executorParams === param) this.write(run, text);
  }

  finish(param: string, code = 200, message = `finished ${param}`) {
    for (const run of this.unfinished) if (run.executorParams === param) this.end(run, code, message);
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    const body = await json(request).catch(() => ({}));
    await this.frozen;
    const isAllowed = request.headers["xxl-job-access-token"] === this.token;
    response.end(
      JSON.stringify(isAllowed ? this.answer(request.url!, body) : this.refusal("The access token is wrong.")),
    );
  }

  private write({ logDateTime, logId }: any, text: string) {
    const file = `${logDateTime} ${logId}`;
    this.logs.set(file, [...(this.logs.get(file) ?? []), text]);
  }

  private refusal(msg: string, { logId = 0 } = {}) {
    return this.version === "go" && logId ? [this.callbackOf(logId, 500, msg)] : { code: 500, msg };
  }

  private callbackOf(logId: number, code: number, msg: string) {
    const [older, newer] = [{ executeResult: { code, msg } }, { handleCode: code, handleMsg: msg }];
    return {
      logId,
      logDateTim: 0,
      ...{ "2.2": older, "2.5": newer, "3.4": newer, go: { ...older, ...newer } }[this.version],
    };
  }

  private answer(path: string, body: any) {
    const thread = this.threads.get(body.jobId);
    if (path === "/idleBeat" && thread) return this.refusal("job thread is running or has trigger queue.");
    if (path === "/log") return { code: 200, [this.version === "3.4" ? "data" : "content"]: this.readLog(body) };
    if (path === "/run") return this.run(body);
    if (path === "/kill" && thread) {
      this.kills.push(body.jobId);
      this.threads.delete(body.jobId);
      if (thread.executorHandler === "hold") this.end(thread, 500, "scheduling center kill job. [job running, killed]");
    }
    return { code: 200 };
  }

  private readLog({ logDateTim, logId, fromLineNum }: any) {
    const lines = this.logs.get(`${logDateTim} ${logId}`);
    if (!lines) return { fromLineNum, toLineNum: 0, logContent: "readLog fail, logFile not exists", isEnd: true };
    const wanted = lines.slice(fromLineNum - 1);
    const toLineNum = this.version === "3.4" && wanted.length === 0 ? 0 : lines.length;
    return { fromLineNum, toLineNum, logContent: wanted.map((line) => `${line}\n`).join(""), isEnd: false };
  }

  private run(run: any) {
    const { executorHandler: handler, executorParams: param } = run;
    if (!["echo", "fail", "hold", "stubborn"].includes(handler))
      return this.refusal(`job handler [${handler}] not found.`, run);
    if (this.threads.has(run.jobId)) return this.refusal("the job's thread is in use", run);
    this.runs.push(run);
    this.unfinished.push(run);
    this.threads.set(run.jobId, run);
    this.write(run, `start<br>Param:${param}`);
    if (handler === "echo") this.end(run, 200, param);
    if (handler === "fail")
      this.end(
        run,
        500,
        `${WRAPPER}Caused by: java.lang.IllegalStateException: ${param}\n\tat Jobs.fail(Jobs.java:1)\n`,
      );
    return { code: 200 };
  }

  private end(run: any, code: number, message: string) {
    this.unfinished = this.unfinished.filter((each) => each !== run);
    if (this.threads.get(run.jobId) === run) this.threads.delete(run.jobId);
    this.write(run, "----------- xxl-job job execute end(finish) -----------");
    void this.callBack([this.callbackOf(run.logId, code, message)]);
  }

  private async callBack(callbacks: object[]) {
    for (; !this.isStopped; await sleep(200)) {
      this.answers.push(await this.tell("callback", callbacks));
      if (this.answers.at(-1) === 200) return;
    }
  }

  /** Tries each admin until one accepts. */
  private async tell(action: string, body: unknown) {
    let code = 0;
    for (const admin of this.admins) {
      ({ code } = await post(`${admin}/xxl-job-admin/api/${action}`, body).catch(() => ({ code: 0 })));
      if (code === 200) break;
    }
    return code;
  }
}

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ALERTS, SUMMARIES } from "../../dashboard/chinese/alerts.js";
import { DELIVERY_FAILURES } from "../../dashboard/chinese/deliveries.js";
import { ERRORS } from "../../dashboard/chinese/errors.js";
import {
  alertInChinese,
  deliveryFailureInChinese,
  errorInChinese,
  summaryInChinese,
} from "../../dashboard/chinese/translate.js";
import { CHAT_SERVICES } from "../../src/alerts/transports/chat-services.js";
import { describeLackOfExecutor } from "../../src/model/placement.js";
import { startTestScheduler, type TestScheduler } from "../../src/testing/index.js";
import { ROOT } from "../support/folder.js";

test("the English of every phrase is still in the source", () => {
  const source = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" })
    .flatMap((file) => (file.endsWith(".ts") ? readFileSync(join(ROOT, "src", file), "utf8") : []))
    .join()
    .replace(/["'`] \+\s+["'`]/g, "");
  const pieces = [...ERRORS, ...ALERTS, ...SUMMARIES, ...DELIVERY_FAILURES].flatMap(([english]) =>
    english.split(/\{\*?\}/),
  );
  expect(pieces.filter((piece) => !source.includes(piece.trim()))).toEqual([]);
});

let s: TestScheduler;
beforeAll(async () => void (s = await startTestScheduler()));
afterAll(() => s.stop());

test.each([
  [{ timeout: "soon" }, '"soon" 不是时长；请写数字和单位（ms、s、m、h 或 d），例如 30s 或 1h30m'],
  [{ retry: { maxAttempts: 0 } }, "不能小于 1"],
  [{ retry: { maxAttempts: 1.5 } }, "必须是整数，而不是 1.5"],
  [{ overlap: "skp" }, '"skp" 不是以下之一：wait, skip, replace, allow；是否想写“skip”？'],
  [{ triggers: [{ cron: "61 9 * * *" }] }, '分钟字段："61" 无效；请写 0 至 59'],
  [{ triggers: [{ cron: "0 9 * 13 *" }] }, '月份字段："13" 无效；请写 1 至 12，或 JAN 至 DEC'],
  [{ triggers: [{ cron: "0 9 * *" }] }, '"0 9 * *" 有 4 段；请写 5 段'],
  [{ triggers: [{ cron: "0 0 9 * * 1-5" }] }, '请写 "0 0 9 * * MON-FRI"；若 1 为周日（Quartz），请写'],
  [{ triggers: [{ every: "1h", timeZone: "Nowhere" }] }, '"Nowhere" 不是时区；请写 Asia/Shanghai'],
  [{ triggers: [{ dependsOn: [] }] }, "请选择要等待的作业"],
  // A user's own text is not translated.
  [{ triggers: [{ dependsOn: ["is required"] }] }, "没有作业“is required”"],
])("the refusal of %j says %s", async (job, chinese) => {
  const { issues } = await s.jobs.put({ name: "a", ...job } as never).then(
    () => ({}),
    (error) => error,
  );
  expect(errorInChinese(issues[0].message)).toContain(chinese);
});

test("alerts are translated, and a task's own error is not", () => {
  expect(alertInChinese(describeLackOfExecutor("mail", "send"))).toBe("执行器池“mail”中没有提供任务“send”的执行器");
  expect(alertInChinese(describeLackOfExecutor("mail", "send", { hosts: ["a"] }))).toContain('没有位于 "a" 且提供');
  expect(alertInChinese("2 fires not on time, as no scheduler was firing")).toBe(
    "2 次触发没有准时，因为没有调度器在触发",
  );
  expect(alertInChinese("amount must not be empty")).toBe("amount must not be empty");
  expect(summaryInChinese("1,200 jobs failed, 1 job timed out")).toBe("1,200 个作业失败了，1 个作业超时了");
  expect(summaryInChinese("1 job failed, 2 one-off tasks failed")).toBe("1 个作业失败了，2 个一次性任务失败了");
  expect(summaryInChinese("billing/a, b failed")).toBe("billing/a, b 失败了");
});

test("every refusal by a chat service is translated, and keeps its code", () => {
  for (const [code, { reason }] of Object.values(CHAT_SERVICES).flatMap(({ refusals }) => Object.entries(refusals)))
    expect(deliveryFailureInChinese(`${reason} (${code})`)).toMatch(new RegExp(`\\p{Script=Han}.*（${code}）$`, "u"));
});

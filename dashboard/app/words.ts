import { describeFullLimit, describeLimit } from "../../src/model/limit-label.js";
import type { MissCause, RunOrigin } from "../../src/model/run.js";
import { hasFinished } from "../../src/model/run-state.js";
import { errorInChinese } from "../chinese/translate.js";
import type { JobKey, Run } from "./model.js";
import { preferences } from "./preferences.js";

/** Both languages stand side by side where they are used, so neither can be missing or fall out of step. */
export function t(english: string, chinese: string): string {
  return preferences.value.language === "zh" ? chinese : english;
}

/** A refusal or a failure that the scheduler told of, in the reader's language. */
export const errorText = (message: string): string =>
  preferences.value.language === "zh" ? errorInChinese(message) : message;

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
export const number = (value: number): string => NUMBER.format(value);

/** "1 job", "2 jobs", "2 个作业". */
export function counted(count: number, noun: string, chinese: string): string {
  return `${number(count)} ${t(count === 1 ? noun : `${noun}s`, chinese)}`;
}

export const jobLabel = ({ group, name }: JobKey): string => (group === "default" ? name : `${group}/${name}`);
export const runLabel = (run: Run): string => jobLabel({ group: run.group, name: run.job ?? run.task });

export type Tone = "good" | "bad" | "warn" | "busy" | "idle";

export const STATES = {
  pending: ["idle", "Pending", "等待中"],
  running: ["busy", "Running", "运行中"],
  succeeded: ["good", "Succeeded", "成功"],
  cancelled: ["idle", "Cancelled", "已取消"],
  failed: ["bad", "Failed", "失败"],
  "timed-out": ["bad", "Timed out", "超时"],
  lost: ["bad", "Lost", "丢失"],
  skipped: ["warn", "Skipped", "已跳过"],
  misfired: ["warn", "Misfired", "错过"],
  scheduled: ["good", "Scheduled", "已排期"],
  waiting: ["idle", "Waiting", "等待"],
  abandoned: ["idle", "Abandoned", "已放弃"],
  paused: ["warn", "Paused", "已暂停"],
  completed: ["idle", "Completed", "已完成"],
  broken: ["bad", "Broken", "已损坏"],
  orphaned: ["bad", "Orphaned", "任务已移除"],
  ready: ["good", "Ready", "就绪"],
  draining: ["warn", "Draining", "排空中"],
  unresponsive: ["warn", "Unresponsive", "无响应"],
  unreachable: ["bad", "Unreachable", "不可达"],
  active: ["good", "Active", "活跃"],
  joining: ["warn", "Joining", "加入中"],
  standby: ["idle", "Standby", "待机"],
  leaving: ["warn", "Leaving", "退出中"],
  silent: ["bad", "Silent", "失联"],
  "no-executor": ["warn", "No executor", "无执行器"],
  slow: ["warn", "Slow", "运行过久"],
  overdue: ["bad", "Overdue", "逾期未成功"],
  gathering: ["idle", "Gathering", "汇总中"],
  sending: ["busy", "Sending", "发送中"],
  delivered: ["good", "Delivered", "已送达"],
  untried: ["idle", "Not tried yet", "尚未发送"],
  working: ["good", "Working", "正常"],
  failing: ["bad", "Failing", "发送失败"],
  withheld: ["warn", "Withheld", "已停发"],
  expired: ["idle", "Expired", "已过期"],
  revoked: ["idle", "Revoked", "已吊销"],
} satisfies Record<string, [Tone, string, string]>;

export type AnyState = keyof typeof STATES;
export const toneOf = (state: AnyState): Tone => STATES[state][0];
export const stateName = (state: AnyState): string => t(STATES[state][1], STATES[state][2]);
export const isOpen = (run: Pick<Run, "state">): boolean => !hasFinished(run);

export function originName(origin: RunOrigin): string {
  return {
    trigger: t("Schedule", "定时"),
    manual: t("By hand", "手动"),
    "one-off": t("One-off", "一次性"),
    dependency: t("Dependency", "依赖"),
    backfill: t("Backfill", "补跑"),
  }[origin];
}

export function causeName(cause: MissCause): string {
  return {
    downtime: t("no scheduler was running", "没有调度器在运行"),
    pause: t("it was paused", "作业已暂停"),
    "long-run": t("an earlier run was still going", "上一次运行尚未结束"),
    "no-executor": t("no executor had the task", "没有执行器提供该任务"),
    backlog: t("work had piled up", "任务积压"),
    changed: t("the schedule was changed", "计划已更改"),
  }[cause];
}

function whyPutOff({ steps, reason }: NonNullable<Run["postponed"]>): string {
  if (steps) return t(`waiting for its step ${steps.join(" or ")}`, `正在等待步骤 ${steps.join("、")}`);
  return reason ? t(`put off: ${reason}`, `已推迟：${reason}`) : t("put off by its task", "已被任务推迟");
}

/** In a line: why a run is as it is, apart from any error. */
export function remarkOn({ reason, cause, missed, stopping, postponed }: Run): string {
  const more = missed > 0 && t(`stands for ${number(missed)} more`, `另代表 ${number(missed)} 个时刻`);
  const putOff = postponed && whyPutOff(postponed);
  const parts = [stopping && t("told to stop", "正在停止"), putOff, reason, cause && causeName(cause), more];
  return parts.filter(Boolean).join(t("; ", "；"));
}

type FullLimit = NonNullable<Run["heldBy"]>[number];

export function limitText(limit: Parameters<typeof describeLimit>[0]): string {
  const { concurrency, rate, per, by } = limit;
  const amount = rate === undefined ? `同时 ${concurrency} 个` : `每 ${per} ${rate} 次`;
  return t(describeLimit(limit), by ? `每个 ${by} ${amount}` : amount);
}

export function fullLimitText(limit: FullLimit): string {
  const { label, key, used, by } = limit;
  const whose = key === undefined ? "" : key === null ? `没有 ${by} 的运行` : `“${key}”`;
  return t(describeFullLimit(limit), `“${label}”（${limitText(limit)}），${whose}已占用 ${used}`);
}

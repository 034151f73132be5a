/** The scheduler words its answers in English, and gives the facts from which these are made. */
import type { Output } from "../app/model.js";
import { duration, stamp } from "../app/time.js";
import { causeName, fullLimitText, jobLabel, stateName } from "../app/words.js";

type Answer = Output<"jobs.explain">["answers"][number];

const CONDITIONS = { success: "全部成功", failure: "有任一失败", any: "全部结束" };
const SCOPES = { trigger: "该触发器", job: "该作业", group: "所在分组", all: "整个集群" };
const OUTAGES = {
  down: "没有调度器在运行",
  standby: "所有调度器都处于待机",
  "cut-off": "所有调度器都已冻结或与存储断开",
};
const VERDICTS = {
  absent: "没有该时刻的运行",
  unfinished: "尚未结束",
  succeeded: "已成功",
  failed: "已失败",
  dropped: "被取消、跳过或错过",
  hidden: "位于你无权查看的分组",
};

const because = (detail: string | undefined): string => (detail ? `：${detail}` : "。");
const period = (from: string | null, until: string | null): string =>
  `${from ? `自 ${stamp(from)} 起` : ""}${until ? `至 ${stamp(until)} ` : ""}`;

export function inChinese(answer: Answer): string {
  const instant = answer.instant ? `${stamp(answer.instant)} 的` : "";
  switch (answer.code) {
    case "ran":
      return `${instant}运行于 ${stamp(answer.startedAt)} 开始，耗时 ${duration(answer.took)}，结果为${stateName(answer.state)}${because(answer.error)}`;
    case "running":
      return `${instant}运行正在进行（第 ${answer.attempt} 次尝试）${answer.stopping ? "，已通知其停止" : ""}。`;
    case "retrying":
      return `${instant}运行第 ${answer.attempt} 次尝试未成功，将于 ${stamp(answer.nextAt)} 重试${because(answer.error)}`;
    case "postponed":
      return `${instant}运行已被任务推迟至 ${stamp(answer.until)}${because(answer.reason)}`;
    case "awaiting-steps":
      return `${instant}运行正在等待步骤 ${answer.steps.join("、")}${answer.until ? `，最迟到 ${stamp(answer.until)}` : ""}。`;
    case "queued":
      return `${instant}运行已排队，不早于 ${stamp(answer.notBefore)} 开始。`;
    case "ended-unstarted":
      return `${instant}运行未开始即结束（${stateName(answer.state)}）${because(answer.reason)}`;
    case "caught-up":
      return `${stamp(answer.first)} 至 ${stamp(answer.last)} 的 ${answer.count} 个时刻合并为一次补跑（${stateName(answer.state)}），原因是${causeName(answer.cause)}。`;
    case "misfired":
      return `${stamp(answer.first)} 至 ${stamp(answer.last)} 的 ${answer.count} 个时刻被错过，原因是${causeName(answer.cause)}。`;
    case "skipped":
      return `${instant}运行被跳过，因为上一次运行尚未结束。`;
    case "outage":
      return `${period(answer.from, answer.until)}${OUTAGES[answer.kind]}。`;
    case "paused":
      return `${SCOPES[answer.scope]}${period(answer.from, answer.until)}被${answer.by ? ` ${answer.by} ` : ""}暂停。`;
    case "behind-run":
      return `它排在 ${stamp(answer.scheduledAt)} 的运行之后${answer.until ? `，直到 ${stamp(answer.until)}` : "，该运行尚未结束"}。`;
    case "no-executor": {
      const where = answer.hosts ? `位于 ${answer.hosts.join(" 或 ")} 的` : "";
      const which = answer.labels ? `带有标签 ${answer.labels.join("、")} 的` : "";
      return `执行器池 ${answer.pool} 中没有${where}${which}执行器提供任务 ${answer.task}（池中现有 ${answer.executors} 个执行器）。`;
    }
    case "limited":
      return `${instant}运行正在等待限流 ${fullLimitText(answer)}。`;
    case "waited-for-limit":
      return `它曾等待限流“${answer.label}”。`;
    case "no-room":
      return `执行器池 ${answer.pool} 已满：容量 ${answer.capacity}，负载 ${answer.load}。`;
    case "starting":
      return "它已到期，即将开始。";
    case "awaiting-upstream":
    case "condition-unmet": {
      const states = answer.upstreams.map((each) => `${jobLabel(each)} ${VERDICTS[each.state]}`).join("，");
      return `${instant}触发${answer.code === "condition-unmet" ? "条件未满足" : "仍在等待"}，需要上游作业${CONDITIONS[answer.on]}：${states}。`;
    }
    case "upstream-missed": {
      const cover = answer.state === "misfired" ? "它没有补跑" : `它只为 ${stamp(answer.last)} 补跑了一次`;
      return `上游作业 ${jobLabel(answer.upstream)} 错过了 ${stamp(answer.first)} 至 ${stamp(answer.last)} 的 ${answer.count} 个时刻，原因是${causeName(answer.cause)}。${cover}。`;
    }
    case "depends-on":
      return `它在 ${answer.upstreams.map(jobLabel).join("、")} ${CONDITIONS[answer.on]}后触发。`;
    case "excluded":
      return `${instant}触发被${answer.calendar === null ? `触发器内的第 ${answer.index + 1} 个日历` : `日历 ${answer.calendar} `}排除。`;
    case "calendar-changed":
      return `日历 ${answer.calendar} 已于 ${stamp(answer.changedAt)} 修改，当时的内容可能不同。`;
    case "clock-moved":
      return `因时钟调整，${answer.timeZone} 不存在 ${answer.wallTime}，该次触发被顺延${answer.instant ? `至 ${stamp(answer.instant)}` : ""}。`;
    case "clock-repeated":
      return `因时钟调整，该时间在 ${answer.timeZone} 出现两次，只在第一次（${stamp(answer.firstAt)}）触发。`;
    case "not-scheduled":
      return `按当时的定义（版本 ${answer.version}），该时间没有计划${answer.next ? `；其后一次是 ${stamp(answer.next)}` : ""}。`;
    case "upcoming":
      return `将于 ${stamp(answer.firesAt)} 触发。`;
    case "broken":
      return `触发器已损坏：${answer.error}`;
    case "finished":
      return `触发器不会再触发${answer.lastAt ? `；最后一次是 ${stamp(answer.lastAt)}` : ""}。`;
    case "no-triggers":
      return "它没有触发器，只能手动运行。";
    case "not-created":
      return `该作业直到 ${stamp(answer.createdAt)} 才创建。`;
    case "deleted":
      return `该作业已于 ${stamp(answer.deletedAt)} 删除。`;
    case "unknown":
      return answer.horizon ? `无法得知：${stamp(answer.horizon)} 之前的历史已被清理。` : "无法得知：没有相关记录。";
  }
}

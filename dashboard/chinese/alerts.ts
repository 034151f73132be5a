import type { Phrases } from "./phrases.js";

/** What an alert says, where the words are the scheduler's and not a task's. */
export const ALERTS: Phrases = [
  ["It gave no reason", "没有给出原因"],
  ["The run timed out{} after {} ms", "运行在 $2 毫秒后超时$1"],
  ["The run timed out", "运行超时"],
  ["The executor exited before the task ended", "执行器在任务结束前退出了"],
  ["The executor {} was lost before it gave a result", "执行器 $1 在给出结果前失联了"],
  ['No executor{*} in the pool "{}" has the task "{}"', "执行器池“$2”中没有$1提供任务“$3”的执行器"],
  [" on {} labelled {}", "位于 $1、带有标签 $2 且"],
  [" on {}", "位于 $1 且"],
  [" labelled {}", "带有标签 $1 且"],
  ["Still running after {}; it usually takes {}", "已运行 $1 仍未结束；通常需要 $2"],
  ["No success within {}, counted from {}", "自 $2 起，$1 内没有成功过"],
  ["{} {} not on time, as {*}", "$1 次触发没有准时，因为$3"],
  ["no scheduler was firing", "没有调度器在触发"],
  ["an earlier run was still going", "上一次运行尚未结束"],
  ["no executor had the task", "没有执行器提供该任务"],
  ["fires came faster than they could start", "触发快于启动的速度"],
];

/** The line that sums up a message to a destination. */
export const SUMMARIES: Phrases = [
  ["This is a test", "这是一条测试消息"],
  ["{} succeeded after failing", "$1 在失败后成功了"],
  ["{} succeeded after timing out", "$1 在超时后成功了"],
  ["{} succeeded after losing a run", "$1 在丢失运行后成功了"],
  ["{} succeeded after misfiring", "$1 在错过触发后成功了"],
  ["{} succeeded after too long", "$1 在逾期后成功了"],
  ["{} failed", "$1 失败了"],
  ["{} timed out", "$1 超时了"],
  ["{} lost a run", "$1 丢失了一次运行"],
  ["{} misfired", "$1 错过了触发"],
  ["{} found no executor", "$1 没有找到执行器"],
  ["{} found an executor", "$1 找到了执行器"],
  ["{} ran far longer than usual", "$1 运行得比平时久得多"],
  ["{} ended a slow run", "$1 结束了过久的运行"],
  ["{} went too long without a success", "$1 太久没有成功"],
];

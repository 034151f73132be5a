/** Trouble that is not a failed run. */
import type { Output } from "../app/model.js";
import { href, jobHref } from "../app/route.js";
import { elapsed, HOUR } from "../app/time.js";
import { counted, errorText, jobLabel, stateName, t } from "../app/words.js";
import { alertInChinese } from "../chinese/translate.js";

export interface Fault {
  subject: string;
  what: string;
  address: string;
  at?: string;
  /** It is over, and is listed only for the record. */
  isPast?: boolean;
}

/** All that the overview goes by. */
export interface Health {
  attention: Output<"stats.attention">;
  pools: Output<"stats.pools">;
  executors: Output<"executors.list">;
  nodes: Output<"nodes.list">;
  losses: Output<"cluster.losses">;
  alerts: Output<"alerts.list">;
}

const QUIET_TROUBLE = ["misfired", "no-executor", "slow", "overdue"];
const LISTED_OF_A_KIND = 10;
/** Nothing tells whether a lost process has been replaced, so it asks for attention for this long. */
const LOSS_IS_NEWS_FOR = HOUR;

export const nothingFires = ({ nodes }: Health): boolean => nodes.every((node) => node.state !== "active");

/** The first few, and a line that leads to the rest. */
function firstOf(faults: Fault[], subject: string, address: string): Fault[] {
  const rest = faults.slice(LISTED_OF_A_KIND);
  if (rest.length === 0) return faults;
  const what = t("There are more.", "还有更多。");
  return [...faults.slice(0, LISTED_OF_A_KIND), { subject, what, address, isPast: rest.every((each) => each.isPast) }];
}

function nodeFaults(health: Health): Fault[] {
  const address = "#/nodes";
  const what = t("No node is active, so nothing fires.", "没有活跃节点，不会有任何触发。");
  const silent = health.nodes.filter((node) => node.state === "silent");
  return [
    ...(nothingFires(health) ? [{ subject: t("Nodes", "节点"), what, address }] : []),
    ...silent.map(({ label, seenAt }) => ({
      subject: label,
      what: t("This node has gone silent.", "该节点已失联。"),
      address,
      at: seenAt,
    })),
  ];
}

function unservedPools({ pools, executors }: Health): Health["pools"] {
  return pools.filter(({ pool }) => executors.every((each) => each.pool !== pool || each.state !== "ready"));
}

function executorFaults(health: Health): Fault[] {
  const address = "#/executors";
  const unresponsive = t(
    "This executor does not answer, and gets no new work.",
    "该执行器没有响应，不会再分配新任务。",
  );
  const ailing = health.executors.flatMap(({ label: subject, state, error }) => {
    if (state === "unresponsive") return { subject, what: unresponsive, address };
    return state === "unreachable" ? { subject, what: error ? errorText(error) : stateName(state), address } : [];
  });
  return [
    ...unservedPools(health).map(({ pool, jobs }) => ({
      subject: pool,
      what: t(
        `No executor is ready in this pool, which has ${counted(jobs, "job", "")}.`,
        `该池有 ${jobs} 个作业，但没有就绪的执行器。`,
      ),
      address: href(["jobs"], { pool }),
    })),
    ...firstOf(ailing, t("Executors", "执行器"), address),
  ];
}

function lossFaults({ losses }: Health): Fault[] {
  const faults = losses.map(({ label, pool, seenAt }) => ({
    subject: label,
    what:
      pool === null
        ? t("This node was lost: it was killed, frozen or cut off.", "该节点已丢失：被终止、冻结或断开。")
        : t(
            `This executor of the pool ${pool} was lost: it was killed, frozen or cut off.`,
            `池 ${pool} 的该执行器已丢失：被终止、冻结或断开。`,
          ),
    address: pool === null ? "#/nodes" : "#/executors",
    at: seenAt,
    isPast: elapsed(seenAt, null) > LOSS_IS_NEWS_FOR,
  }));
  return firstOf(faults, t("Lost processes", "丢失的进程"), faults[LISTED_OF_A_KIND]?.address ?? "");
}

/** The other alerts are about runs, or pools, that are listed already. */
function alertFaults(health: Health): Fault[] {
  const unserved = unservedPools(health).map(({ pool }) => pool);
  const faults = health.alerts.items
    .filter(({ kind, pool }) => QUIET_TROUBLE.includes(kind) && !(kind === "no-executor" && unserved.includes(pool)))
    .map(({ group, job, task, message }) => ({
      subject: jobLabel({ group, name: job ?? task }),
      what: t(message, alertInChinese(message)),
      address: job === null ? "#/alerts" : jobHref({ group, name: job }),
    }));
  return firstOf(faults, t("Alerts", "告警"), "#/alerts");
}

function brokenTriggers({ attention }: Health): Fault[] {
  return attention.broken.map((each) => ({
    subject: jobLabel(each),
    what: t(`Its trigger ${each.trigger} is broken: `, `触发器 ${each.trigger} 已损坏：`) + errorText(each.error),
    address: jobHref(each),
  }));
}

export function faultsOf(health: Health): Fault[] {
  return [nodeFaults, executorFaults, lossFaults, alertFaults, brokenTriggers].flatMap((find) => find(health));
}

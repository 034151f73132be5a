import { type ReactNode, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import { call } from "../app/api.js";
import type { Job, JobKey } from "../app/model.js";
import { hasPool, whyNotEditable } from "../app/reach.js";
import { go, jobHref, runHref } from "../app/route.js";
import { type AnyState, jobLabel, t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { JsonField } from "../ui/fields.js";
import { announce } from "../ui/toast.js";
import { issuesAt } from "./editor-binding.js";

export const keyOf = ({ group, name }: JobKey): JobKey => ({ group, name });

/** The state that says most about a job, if it has triggers or a fault. */
export function jobState({ status }: Job): AnyState | undefined {
  const states = status.triggers.map((trigger) => trigger.state);
  if (status.error || states.includes("broken")) return "broken";
  if (status.orphaned && !status.paused) return "orphaned";
  return status.paused
    ? "paused"
    : (["scheduled", "waiting", "paused", "completed"] as const).find((state) => states.includes(state));
}

function RunDialog({ job, onClose }: { job: JobKey; onClose: () => void }): ReactNode {
  const [data, setData] = useState<unknown>();
  const [issues, setIssues] = useState<Issue[]>();
  const run = async (): Promise<void> => go(runHref(await call("jobs.run", { ...keyOf(job), data })));
  return (
    <Dialog
      title={t(`Run ${jobLabel(job)} now`, `立即运行 ${jobLabel(job)}`)}
      verb={t("Run", "运行")}
      run={run}
      onClose={onClose}
      onIssues={setIssues}
    >
      <JsonField
        label={t("Data for this run", "本次运行的数据")}
        hint={t("Optional JSON, merged over the job's own.", "可选的 JSON，会覆盖合并到作业数据之上。")}
        error={issuesAt(issues, "data")[0]?.message}
        value={data}
        onChange={setData}
      />
    </Dialog>
  );
}

export function EditJob({ job, look }: { job: Job; look?: "quiet" }): ReactNode {
  if (whyNotEditable(job)) return null;
  return (
    <a className={look ? `button ${look}` : "button"} href={jobHref(job, "edit")}>
      {t("Edit", "编辑")}
    </a>
  );
}

export function RunNow({ job, look }: { job: Job; look: "primary" | "quiet" }): ReactNode {
  if (!hasPool(job.executor)) return null;
  return (
    <Opener needs="jobs.run" look={look} dialog={(onClose) => <RunDialog job={job} onClose={onClose} />}>
      {t("Run now", "立即运行")}
    </Opener>
  );
}

export function PauseJob({ job, look }: { job: Job; look?: "quiet" }): ReactNode {
  const key = keyOf(job);
  const resume = async (): Promise<void> => {
    await call("jobs.resume", key);
    if (!(await call("jobs.get", key)).status.paused) return;
    announce(
      t("It is still held by a pause of its group, or of everything.", "它仍因分组或全局暂停而处于暂停状态。"),
      "warn",
    );
  };
  return (
    <Action needs="jobs.pause" look={look} run={job.status.paused ? resume : () => call("jobs.pause", key)}>
      {job.status.paused ? t("Resume", "恢复") : t("Pause", "暂停")}
    </Action>
  );
}

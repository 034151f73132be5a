import { type ReactNode, useState } from "react";
import { LIMITS } from "../../src/model/limits.js";
import { call } from "../app/api.js";
import type { Job, JobKey, Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { whyNotEditable } from "../app/reach.js";
import { href } from "../app/route.js";
import { now, stamp } from "../app/time.js";
import { jobLabel, t } from "../app/words.js";
import { Dialog, Opener } from "../ui/actions.js";
import { Loaded, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { NOTHING, Time } from "../ui/values.js";
import { Changes, editName } from "./changes.js";
import { TakeOver } from "./editor-draft.js";

type Entry = Output<"jobs.history">["items"][number];

const FIRST_SHOWN = 10;

function eventOf({ event, scope, trigger, restored, bulk }: Entry): string {
  if (restored) return t(`Restored version ${restored}`, `恢复为版本 ${restored}`);
  if (!scope) return editName(event) + (bulk ? t(", with many other jobs", "（批量）") : "");
  const what = {
    trigger: t(`the trigger ${trigger}`, `触发器 ${trigger}`),
    job: t("the job", "作业"),
    group: t("its group", "所在分组"),
    all: t("everything", "全部"),
  }[scope];
  return event === "paused" ? t(`Paused ${what}`, `暂停了${what}`) : t(`Resumed ${what}`, `恢复了${what}`);
}

function effectOf({ outcome, nextAfter }: Output<"jobs.restore">): string {
  if (outcome === "unchanged") return t("The job has this definition already.", "作业当前已是这个定义。");
  const lead = outcome === "created" ? t("This brings the job back. ", "这会重新创建该作业。") : "";
  if (!nextAfter) return lead + t("It then has no fire ahead.", "此后没有即将到来的触发。");
  return Date.parse(nextAfter) <= now()
    ? lead + t("Unless it is paused, it is then due at once.", "若未暂停，它会立即触发。")
    : lead +
        t(`Unless it is paused, it next fires at ${stamp(nextAfter)}.`, `若未暂停，下次触发将在 ${stamp(nextAfter)}。`);
}

interface Props {
  jobKey: JobKey;
  /** Undefined if it is deleted. */
  job: Job | undefined;
}

function RestoreDialog({ jobKey, job, version, onClose }: Props & { version: number; onClose: () => void }): ReactNode {
  // The restore must not undo a change that is made while its effect is being read.
  const [ifVersion] = useState(job?.status.version ?? 0);
  const [force, setForce] = useState(false);
  const trial = useRead("jobs.restore", { ...jobKey, version, ifVersion, force: true, dryRun: true }, "never");
  return (
    <Dialog
      title={t(`Restore version ${version} of ${jobLabel(jobKey)}`, `将 ${jobLabel(jobKey)} 恢复为版本 ${version}`)}
      verb={trial.isSuccess ? t("Restore", "恢复此版本") : undefined}
      run={() => call("jobs.restore", { ...jobKey, version, ifVersion, force })}
      onClose={onClose}
    >
      <Loaded query={trial}>
        {(result) => (
          <>
            <Changes {...result} />
            <p>{effectOf(result)}</p>
          </>
        )}
      </Loaded>
      <TakeOver what="job" source={job?.status.source} value={force} onChange={setForce} />
    </Dialog>
  );
}

export function JobHistory({ jobKey, job }: Props): ReactNode {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  const history = useRead("jobs.history", { ...jobKey, limit });
  const what = (entry: Entry): ReactNode => (
    <>
      {eventOf(entry)}
      <Changes {...entry} />
    </>
  );
  const restore = ({ version, restorable }: Entry): ReactNode =>
    restorable &&
    !(job && whyNotEditable(job)) && (
      <Opener
        needs="jobs.restore"
        look="quiet"
        dialog={(onClose) => <RestoreDialog jobKey={jobKey} job={job} version={version!} onClose={onClose} />}
      >
        {t("Restore", "恢复此版本")}
      </Opener>
    );
  const audit = href(["audit"], { group: jobKey.group, target: jobKey.name });
  return (
    <Section title={t("History", "变更历史")} aside={<a href={audit}>{t("In the audit log", "审计日志")} →</a>}>
      <Loaded query={history}>
        {({ items, cursor }) => (
          <>
            <Table
              rows={items}
              // A row that moves down must keep its dialog.
              keyOf={(entry) => entry.version ?? `${entry.at} ${items.indexOf(entry)}`}
              empty={t("No change is on record.", "没有变更记录。")}
              columns={[
                [t("Version", "版本"), (entry) => entry.version ?? NOTHING],
                [t("When", "时间"), (entry) => <Time at={entry.at} />, "time minor"],
                [t("Who", "操作者"), (entry) => entry.actor ?? NOTHING, "cut minor"],
                [t("Change", "变更"), what, "wrap"],
                ["", restore, "controls"],
              ]}
            />
            {cursor && limit < LIMITS.page && (
              <div className="actions">
                <button type="button" onClick={() => setLimit(limit * 10)}>
                  {t("Show earlier changes", "显示更早的变更")}
                </button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Section>
  );
}

import { type ReactNode, useState } from "react";
import { call } from "../app/api.js";
import type { Job, JobKey, Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { hasPool } from "../app/reach.js";
import { DAY, MINUTE, now, stamp } from "../app/time.js";
import { counted, number, t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { Check, Count, Instant } from "../ui/fields.js";
import { useSettled } from "../ui/filters.js";
import { Loaded, Notice, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Meter, State } from "../ui/values.js";
import { binder } from "./editor-binding.js";
import { keyOf } from "./job-controls.js";

type Backfill = Output<"backfills.get">;

const SHOWN_AT_FIRST = 5;
/** The most that the API gives at once. */
const MOST_SHOWN = 1000;

function Plan({ total, skipped, owed, instants = [] }: Backfill): ReactNode {
  const first = instants[0] && stamp(instants[0].scheduledAt);
  return (
    <Notice tone={owed > 0 ? "warn" : "idle"}>
      {t(`This starts ${counted(total, "run", "")}`, `将启动 ${number(total)} 个运行`)}
      {first && t(`, from ${first} on`, `，从 ${first} 开始`)}
      {skipped > 0 &&
        t(
          `, and leaves out ${number(skipped)} that succeeded or are under way`,
          `，并略过 ${number(skipped)} 个已成功或进行中的时刻`,
        )}
      {t(".", "。")}
      {owed > 0 &&
        t(
          `\nThe job still owes ${counted(owed, "instant", "")} in this range, which a backfill leaves to it. If it is paused, resume it: its misfire policy then decides, and you can backfill the rest.`,
          `\n该作业在此范围内还欠 ${number(owed)} 个时刻，补跑不会处理它们。若作业已暂停，请先恢复：由错过策略处理后，再补跑其余时刻。`,
        )}
    </Notice>
  );
}

function BackfillDialog({ job, onClose }: { job: JobKey; onClose: () => void }): ReactNode {
  const [draft, setDraft] = useState(() => {
    const [from, to] = [now() - DAY, now()].map((time) => new Date(time - (time % MINUTE)).toISOString()) as [
      string,
      string,
    ];
    return { ...job, from, to, rate: 10, all: false, force: false };
  });
  const asked = useSettled(draft);
  const plan = useRead("backfills.start", asked.from && asked.to ? { ...asked, dryRun: true } : undefined, "never");
  const bind = binder(draft, setDraft, plan.error?.issues);
  return (
    <Dialog
      title={t("Run past instants", "补跑过去的时刻")}
      verb={plan.data?.total === 0 ? undefined : t("Start", "开始")}
      run={() => call("backfills.start", draft)}
      onClose={onClose}
    >
      <div className="form">
        <Instant label={t("From", "从")} required {...bind("from")} />
        <Instant label={t("To", "到")} required {...bind("to")} />
        <Count label={t("Most runs a second", "每秒最多运行数")} step="any" required {...bind("rate")} />
      </div>
      <Check label={t("Also those that succeeded", "包括已成功的时刻")} {...bind("all")} />
      <Check label={t("Even where history has been pruned", "即使历史已被清理")} {...bind("force")} />
      <Loaded query={plan}>{(dry) => <Plan {...dry} />}</Loaded>
    </Dialog>
  );
}

export function StartBackfill({ job }: { job: Job }): ReactNode {
  return (
    hasPool(job.executor) &&
    job.triggers.some((trigger) => !trigger.dependsOn) && (
      <Opener
        needs="backfills.start"
        look="quiet"
        dialog={(onClose) => <BackfillDialog job={keyOf(job)} onClose={onClose} />}
      >
        {t("Backfill", "补跑")}
      </Opener>
    )
  );
}

function progress({ succeeded, failed, cancelled, total }: Backfill): ReactNode {
  const done = succeeded + failed + cancelled;
  return (
    <>
      <Meter value={done} of={total} label={t("Progress", "进度")} /> {number(done)} / {number(total)}{" "}
      {failed > 0 && <span className="bad toned">{t(`${number(failed)} failed`, `${number(failed)} 个失败`)}</span>}
    </>
  );
}

function cancel({ id, state }: Backfill): ReactNode {
  return (
    state === "running" && (
      <Action needs="backfills.cancel" look="quiet" run={() => call("backfills.cancel", { id })}>
        {t("Cancel", "取消")}
      </Action>
    )
  );
}

export function Backfills({ job }: { job: JobKey }): ReactNode {
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  const ofJob = { group: job.group, job: job.name };
  const latest = useRead("backfills.list", { ...ofJob, limit }).data;
  // One that is running must be there to cancel, however many have been started since.
  const running = useRead(
    "backfills.list",
    latest?.cursor ? { ...ofJob, state: "running", limit: MOST_SHOWN } : undefined,
  ).data;
  const rows = [...(latest?.items ?? [])];
  rows.push(...(running?.items.filter(({ id }) => !rows.some((row) => row.id === id)) ?? []));
  const older = latest?.cursor && limit < MOST_SHOWN && (
    <button className="quiet" onClick={() => setLimit(Math.min(MOST_SHOWN, limit * 5))}>
      {t("Show older", "显示更早的")}
    </button>
  );
  return (
    rows.length > 0 && (
      <Section title={t("Backfills", "补跑")} aside={older}>
        <Table
          rows={rows}
          keyOf={(row) => row.id}
          empty={null}
          columns={[
            [t("Range", "范围"), ({ from, to }) => `${stamp(from).slice(0, 16)} – ${stamp(to).slice(0, 16)}`, "wrap"],
            [t("State", "状态"), ({ state }) => state !== "dry-run" && <State of={state} />],
            [t("Progress", "进度"), progress],
            [t("Started by", "发起者"), (row) => row.startedBy, "cut minor"],
            ["", cancel, "controls"],
          ]}
        />
      </Section>
    )
  );
}

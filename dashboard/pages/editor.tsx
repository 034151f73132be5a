/** The draft is the whole definition, and each field changes only its own key, so what the form does not show is kept. */
import { useQuery } from "@tanstack/react-query";
import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import type { JobInput } from "../../src/model/job.js";
import { ANY_TASK, hasTask } from "../../src/model/placement.js";
import { ApiError, call } from "../app/api.js";
import { type Job, type JobKey, MODEL, type Trigger } from "../app/model.js";
import { preferences } from "../app/preferences.js";
import { may, useChange, useRead } from "../app/queries.js";
import { whyNotEditable } from "../app/reach.js";
import { go, jobHref } from "../app/route.js";
import { jobLabel, t } from "../app/words.js";
import { Dialog, ignoreSecondClick, Opener } from "../ui/actions.js";
import { useGoToComplaint } from "../ui/complaints.js";
import { Check, Count, JsonField, Lines, List, Select, Text } from "../ui/fields.js";
import { useGroupNames, useSettled } from "../ui/filters.js";
import { Loaded, Notice, Page, Problem, Section } from "../ui/page.js";
import { type Bound, binder, issuesAt } from "./editor-binding.js";
import { isOutdated, Outdated, TakeOver, unlessMissing, useDraft } from "./editor-draft.js";
import { copyOf, draftName, draftOf, jobToPut, newTrigger, pausedTriggersOf } from "./editor-job.js";
import { TriggerEditor } from "./editor-trigger.js";
import { keyOf } from "./job-controls.js";

/** `edited` is the job that the draft rests on; undefined for a new one. */
async function save(draft: JobInput, edited: Job | undefined, force: boolean): Promise<JobKey> {
  const key = { group: draft.group ?? "default", name: draft.name };
  if (edited && (key.group !== edited.group || key.name !== edited.name)) {
    throw new ApiError("invalid", t("A job cannot be renamed; copy it instead.", "作业不能重命名，请改用复制。"));
  }
  try {
    await call("jobs.put", { jobs: [jobToPut(draft, edited)], ifVersion: edited?.status.version ?? 0, force });
    return key;
  } catch (error) {
    if (edited || !isOutdated(error)) throw error;
    const message = t(`There is already a job ${jobLabel(key)}.`, `作业 ${jobLabel(key)} 已存在。`);
    throw new ApiError("conflict", message, [{ path: ["jobs", 0, "name"], message }]);
  }
}

/** In a field that searches, suggests or ticks, Enter is meant for that field, and must not save the job. */
function keepEnterInField(event: KeyboardEvent): void {
  const isForField = (event.target as Element).matches("input:is([type=search], [type=checkbox], [list]), select");
  if (event.key === "Enter" && isForField) event.preventDefault();
}

function What({ draft, bind, isNew }: { draft: JobInput; bind: Bound<JobInput>; isNew: boolean }): ReactNode {
  const executors = useRead("executors.list", {}, "slow").data;
  const groups = useGroupNames();
  const tasks = executors?.filter((each) => each.pool === (draft.executor ?? "default")).flatMap((each) => each.tasks);
  const task = draft.task ?? draft.name;
  const absent = task && tasks && !hasTask(new Set(tasks), task);
  return (
    <Section title={t("What", "做什么")}>
      <div className="form">
        <Text label={t("Name", "名称")} required readOnly={!isNew} {...bind("name")} />
        <Text
          label={t("Group", "分组")}
          placeholder="default"
          readOnly={!isNew}
          suggestions={groups}
          {...bind("group")}
        />
        <Text
          label={t("Pool", "执行器池")}
          placeholder="default"
          suggestions={executors?.flatMap((each) => each.pool ?? [])}
          {...bind("executor")}
        />
        <Text
          label={t("Task", "任务")}
          placeholder={draft.name || t("The job's name", "与作业同名")}
          hint={absent ? t("No executor in this pool has it now.", "该池中目前没有执行器提供它。") : undefined}
          suggestions={tasks?.filter((name) => name !== ANY_TASK)}
          {...bind("task")}
        />
      </div>
      <div className="form halves">
        <Lines label={t("Description", "描述")} className="prose" rows={1} {...bind("description")} />
        <JsonField label={t("Data (JSON)", "数据（JSON）")} rows={1} {...bind("data")} />
      </div>
    </Section>
  );
}

function How({ bind }: { bind: Bound<JobInput> }): ReactNode {
  const [route, overlap, recover] = [bind("route"), bind("overlap"), bind("recover")];
  const retry = bind.within("retry");
  const recoveries = {
    unset: t("As the task or retries say", "由任务或重试设置决定"),
    true: t("Run again", "重新运行"),
    false: t("Record it as lost", "记为丢失"),
  };
  const overlaps = {
    wait: t("Wait for it", "等待其结束"),
    skip: t("Skip the new run", "跳过新的运行"),
    replace: t("Replace it", "取代它"),
    allow: t("Run beside it", "同时运行"),
  };
  return (
    <Section title={t("How", "如何运行")}>
      <div className="form">
        <Select
          label={t("If a run is still going", "上次运行未结束时")}
          options={overlaps}
          {...overlap}
          value={overlap.value ?? "wait"}
        />
        <Select label={t("Route", "路由")} options={MODEL.ROUTES} {...route} value={route.value ?? "round-robin"} />
        <List
          label={t("Only executors labelled", "仅限带有这些标签的执行器")}
          placeholder={t("Any; or web, eu", "不限；例如 web, eu")}
          {...bind("labels")}
        />
        <List
          label={t("Only on the hosts", "仅限这些主机")}
          placeholder={t("Any; or web1, web2", "不限；例如 web1, web2")}
          {...bind("hosts")}
        />
        <Text label={t("Timeout", "超时")} placeholder={t("None; or 10m", "无；例如 10m")} {...bind("timeout")} />
        <Text
          label={t("Alert if no success within", "多久未成功则告警")}
          placeholder={t("Never; or 25h", "从不；例如 25h")}
          {...bind("succeedWithin")}
        />
        <Count label={t("Attempts in all", "最多尝试次数")} placeholder="1" min={1} {...retry("maxAttempts")} />
        {(["backoff", "maxBackoff"] as const).map((key) => (
          <Text
            key={key}
            label={key === "backoff" ? t("First wait between them", "首次重试间隔") : t("Longest wait", "最长重试间隔")}
            {...retry(key)}
          />
        ))}
        <Select
          label={t("If its executor dies", "执行器中途终止时")}
          options={recoveries}
          error={recover.error}
          value={`${recover.value ?? "unset"}`}
          onChange={(choice) => recover.onChange(choice === "unset" ? undefined : choice === "true")}
        />
      </div>
    </Section>
  );
}

function AsJson({
  draft,
  onApply,
  onClose,
}: {
  draft: JobInput;
  onApply: (draft: JobInput) => void;
  onClose: () => void;
}): ReactNode {
  const [value, setValue] = useState<unknown>(draft);
  const apply = async (): Promise<void> => {
    const job = (value ?? {}) as JobInput;
    const { issues } = await call("jobs.preview", { job, count: 0 });
    // The name may be left for the form.
    const faults = issues.filter(({ path }) => !(path[0] === "name" && job.name === ""));
    if (faults.length > 0) throw new ApiError("invalid", faults[0]!.message, faults);
    onApply(value as JobInput);
  };
  return (
    <Dialog title={t("The whole definition", "完整定义")} verb={t("Use this", "采用")} run={apply} onClose={onClose}>
      <JsonField label="JSON" rows={16} value={value} onChange={setValue} />
    </Dialog>
  );
}

function PausedCopy({ bind, original }: { bind: Bound<JobInput>; original: Job }): ReactNode {
  if (!original.status.paused) return null;
  const paused = bind.within("initial")("paused");
  return (
    <Notice tone="warn">
      <p>{t(`${jobLabel(original)} is paused.`, `${jobLabel(original)} 处于暂停状态。`)}</p>
      <Check
        label={t("Start the copy paused too", "副本也从暂停状态开始")}
        value={paused.value}
        onChange={paused.onChange}
      />
    </Notice>
  );
}

function Form({ stored, copy }: { stored?: Job; copy: boolean }): ReactNode {
  const editing = useDraft(draftName(stored, copy), stored, (job) => (job && copy ? copyOf(job) : draftOf(job)));
  const { base, draft, setDraft, replace, generation } = editing;
  const edited = copy ? undefined : base;
  const [force, setForce] = useState(false);
  const saving = useChange(async () => {
    const key = await save(draft, edited, force);
    editing.forget();
    go(jobHref(key));
  });
  // A refusal that has been answered by combining the changes.
  const [answered, setAnswered] = useState<Error | null>(null);
  const refusal = saving.error === answered ? null : saving.error;
  const rebase = async (): Promise<void> => {
    editing.rebase(await call("jobs.get", keyOf(edited!)).catch(unlessMissing));
    setAnswered(refusal);
  };
  const issues = issuesAt(refusal?.issues, "jobs", 0);
  const form = useRef<HTMLFormElement>(null);
  useGoToComplaint(form, refusal);
  const bind = binder(draft, setDraft, issues);

  const triggers = (draft.triggers ?? []) as Trigger[];
  const job = jobToPut(useSettled(draft), edited);
  const preview = useRead("jobs.preview", { job, language: preferences.value.language }, "slow");
  // Until the answer follows a removal, each trigger would show its neighbour's fires.
  const planned = !preview.error && preview.data?.triggers.length === triggers.length ? preview.data : undefined;
  const issuesOfTrigger = (i: number): Issue[] => [
    ...issuesAt(planned?.issues, "triggers", i),
    ...issuesAt(issues, "triggers", i),
  ];

  return (
    <div className="editor">
      <form
        key={generation}
        ref={form}
        id="job"
        onKeyDown={keepEnterInField}
        onSubmit={(event) => {
          event.preventDefault();
          saving.start();
        }}
      >
        {edited && <TakeOver what="job" source={edited.status.source} value={force} onChange={setForce} />}
        {copy && base && <PausedCopy bind={bind} original={base} />}
        <What draft={draft} bind={bind} isNew={!edited} />
        <Section
          title={t("When", "何时运行")}
          aside={
            <button type="button" onClick={() => setDraft({ ...draft, triggers: [...triggers, newTrigger()] })}>
              {t("Add a trigger", "添加触发器")}
            </button>
          }
        >
          {!refusal && <Problem error={preview.error} />}
          {triggers.length === 0 && (
            <p className="faint">{t("With no trigger it runs only by hand.", "没有触发器时只能手动运行。")}</p>
          )}
          {triggers.map((trigger, i) => (
            <TriggerEditor
              key={i}
              trigger={trigger}
              group={draft.group ?? "default"}
              planned={planned?.triggers[i] ?? undefined}
              issues={issuesOfTrigger(i)}
              paused={base ? pausedTriggersOf(base) : []}
              onChange={(next) => setDraft({ ...draft, triggers: triggers.with(i, next) })}
              onRemove={() => replace({ ...draft, triggers: triggers.toSpliced(i, 1) })}
            />
          ))}
        </Section>
        <How bind={bind} />
      </form>
      <footer>
        {!refusal && editing.notice}
        {isOutdated(refusal) ? (
          <Outdated rebase={rebase}>
            {t(
              "Someone has changed this job since you opened it, so it was not saved.",
              "打开之后，该作业已被他人修改，因此没有保存。",
            )}
          </Outdated>
        ) : (
          <Problem error={refusal} />
        )}
        <div className="actions">
          <button form="job" className="primary" disabled={saving.isPending} onClick={ignoreSecondClick}>
            {edited ? t("Save", "保存") : t("Create", "创建")}
          </button>
          <a className="button" href={stored ? jobHref(stored) : "#/jobs"} onClick={editing.forget}>
            {t("Discard", "放弃")}
          </a>
          <Opener
            needs="jobs.put"
            look="quiet"
            dialog={(onClose) => <AsJson draft={draft} onApply={replace} onClose={onClose} />}
          >
            {t("Edit as JSON", "以 JSON 编辑")}
          </Opener>
        </div>
      </footer>
    </div>
  );
}

function StoredForm({ from, copy }: { from: JobKey; copy: boolean }): ReactNode {
  // Read once, and never from the cache: the version that the draft rests on must not move.
  const query = useQuery({
    queryKey: ["editing", from],
    queryFn: () => call("jobs.get", from),
    staleTime: "static",
    gcTime: 0,
  });
  const form = (stored: Job): ReactNode => {
    const refusal = !copy && whyNotEditable(stored);
    return refusal ? <Notice tone="warn">{refusal}</Notice> : <Form stored={stored} copy={copy} />;
  };
  return <Loaded query={query}>{form}</Loaded>;
}

export function Editor({ from, copy = false }: { from?: JobKey; copy?: boolean }): ReactNode {
  const form = from ? <StoredForm from={from} copy={copy} /> : <Form copy={false} />;
  return (
    <Page
      title={from && !copy ? t("Edit ", "编辑 ") + jobLabel(from) : t("New job", "新建作业")}
      above={<a href="#/jobs">{t("Jobs", "作业")}</a>}
    >
      {may("jobs.put") ? form : <Notice tone="warn">{t("You may not change jobs.", "你无权修改作业。")}</Notice>}
    </Page>
  );
}

import { type ReactNode, useState } from "react";
import { call } from "../app/api.js";
import type { Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { limitText, number, t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { Count, Text } from "../ui/fields.js";
import { Empty, Loaded, Notice, Page, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Meter } from "../ui/values.js";

type Limit = Output<"limits.list">["items"][number];

function Override({ name, limit, onClose }: { name: string; limit: Limit; onClose: () => void }): ReactNode {
  const isRate = limit.rate !== undefined;
  const [amount, setAmount] = useState(limit.rate ?? limit.concurrency);
  const [per, setPer] = useState(limit.per);
  const run = (): Promise<unknown> =>
    call("limits.override", isRate ? { name, rate: amount, per } : { name, concurrency: amount });
  return (
    <Dialog title={t(`Override ${name}`, `调整 ${name}`)} verb={t("Override", "调整")} run={run} onClose={onClose}>
      <Count
        label={isRate ? t("Starts", "启动次数") : t("Runs at once", "同时运行数")}
        hint={t("0 lets nothing start. It holds until it is reset.", "0 表示不再启动。重置之前一直有效。")}
        required
        min={0}
        value={amount}
        onChange={setAmount}
      />
      {isRate && <Text label={t("Per", "周期")} value={per} onChange={setPer} />}
    </Dialog>
  );
}

function Controls({ name, limit }: { name: string; limit: Limit }): ReactNode {
  return (
    <div className="actions">
      {limit.declared && (
        <Action needs="limits.reset" run={() => call("limits.reset", { name })}>
          {t("Reset", "重置")}
        </Action>
      )}
      <Opener needs="limits.override" dialog={(onClose) => <Override name={name} limit={limit} onClose={onClose} />}>
        {t("Override", "调整")}
      </Opener>
    </div>
  );
}

function Usage({ limit }: { limit: Limit }): ReactNode {
  const { name, by, declared, keys, used, waiting } = limit;
  const amount = limit.rate ?? limit.concurrency!;
  const was = declared && (declared.rate ?? declared.concurrency) !== undefined ? limitText(declared) : undefined;
  const inChinese = name ?? limit.label.replace(/^task /, "任务 ").replace(/^job /, "作业 ");
  const meter = (row: { used: number }): ReactNode => (
    <>
      <Meter value={row.used} of={Math.max(amount, 1)} label={t("In use", "已占用")} /> {number(row.used)} /{" "}
      {number(amount)}
    </>
  );
  return (
    <Section
      title={t(`${limit.label}: ${limitText(limit)}`, `${inChinese}：${limitText(limit)}`)}
      aside={name !== undefined && <Controls name={name} limit={limit} />}
    >
      {declared && (
        <Notice tone="warn">
          {was
            ? t(`It is overridden. The code says ${was}.`, `已被调整。代码中为${was}。`)
            : t("It is overridden, and nothing names it now.", "已被调整，目前没有任务使用它。")}
        </Notice>
      )}
      {by !== undefined && (
        <p className="faint">
          {t(
            `In all, ${number(used)} in use and ${number(waiting)} waiting.`,
            `合计已占用 ${number(used)}，等待 ${number(waiting)}。`,
          )}
        </p>
      )}
      <Table
        rows={by === undefined ? [{ key: t("All its runs", "全部运行"), used, waiting }] : keys}
        keyOf={(row) => JSON.stringify(row.key)}
        empty={null}
        columns={[
          [by ?? "", (row) => row.key ?? t("(none)", "（无）"), "wide"],
          [t("In use", "已占用"), meter, "fixed"],
          [t("Waiting", "等待"), (row) => number(row.waiting), "number"],
        ]}
      />
    </Section>
  );
}

function List({ items, partial }: Output<"limits.list">): ReactNode {
  if (items.length === 0)
    return <Empty>{t("No task, job or present run has limits.", "没有任务、作业或运行设有限流。")}</Empty>;
  return (
    <>
      {partial && (
        <Notice tone="warn">{t("There is more in use than is counted here.", "实际数量多于此处的统计。")}</Notice>
      )}
      {items.map((limit) => (
        <Usage key={JSON.stringify([limit.label, limit.by, limit.name ? "rate" in limit : limit.per])} limit={limit} />
      ))}
    </>
  );
}

export function Limits(): ReactNode {
  return (
    <Page
      title={t("Limits", "限流")}
      lead={t(
        "How many runs may be under way or may start, and how many wait.",
        "允许同时运行或启动的数量，以及等待中的数量。",
      )}
    >
      <Loaded query={useRead("limits.list", {})}>{(list) => <List {...list} />}</Loaded>
    </Page>
  );
}

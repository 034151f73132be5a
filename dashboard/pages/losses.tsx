import type { ReactNode } from "react";
import type { Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { t } from "../app/words.js";
import { Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { State, Time } from "../ui/values.js";

export type Loss = Output<"cluster.losses">[number];

/** The nodes or executors that went away in the last day without stopping in good order. */
export function Losses({ kind, pool }: { kind: Loss["kind"]; pool?: string }): ReactNode {
  const all = useRead("cluster.losses", {}).data ?? [];
  const rows = all.filter((each) => each.kind === kind && (!pool || each.pool === pool));
  return (
    rows.length > 0 && (
      <Section title={t("Lost in the last day", "最近一天内丢失")}>
        <Table
          rows={rows}
          keyOf={(row) => row.id}
          empty={null}
          columns={[
            [kind === "node" ? t("Node", "节点") : t("Executor", "执行器"), (row) => row.label, "wrap"],
            [t("State", "状态"), () => <State of="lost" />],
            kind === "executor" && [t("Pool", "执行器池"), (row) => row.pool, "cut"],
            [t("Last seen", "最后在线"), (row) => <Time at={row.seenAt} />, "time"],
          ]}
        />
      </Section>
    )
  );
}

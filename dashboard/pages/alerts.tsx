import type { ReactNode } from "react";
import type { Output } from "../app/model.js";
import { may, useRead } from "../app/queries.js";
import { runHref, useRoute } from "../app/route.js";
import { number, t } from "../app/words.js";
import { alertInChinese, summaryInChinese } from "../chinese/translate.js";
import { GroupFilter } from "../ui/filters.js";
import { Loaded, Page, Section } from "../ui/page.js";
import { Pager, Table } from "../ui/table.js";
import { NOTHING, State, Subject, Time } from "../ui/values.js";
import { failureText } from "./destination-status.js";
import { Destinations } from "./destinations.js";

const LISTED = 20;

function message({ message: english, runId }: Output<"alerts.list">["items"][number]): ReactNode {
  const text = t(english, alertInChinese(english));
  return (
    <a href={runId ? runHref({ id: runId }) : undefined} title={text}>
      {text}
    </a>
  );
}

function Deliveries(): ReactNode {
  return (
    <Section title={t("Recent messages", "最近的消息")}>
      <Loaded query={useRead("alerts.deliveries", { limit: LISTED })}>
        {({ items }) => (
          <Table
            rows={items}
            keyOf={(row) => row.id}
            empty={t("No message has been sent.", "还没有发送过消息。")}
            columns={[
              [t("To", "发往"), (row) => <span className="name">{row.destination}</span>],
              [t("State", "状态"), (row) => <State of={row.state} />],
              [
                t("Message", "消息"),
                ({ summary, error }) => (
                  <>
                    {t(summary, summaryInChinese(summary))}{" "}
                    <div className="bad toned">{error && failureText(error)}</div>
                  </>
                ),
                "wrap",
              ],
              [t("Attempts", "尝试"), (row) => row.attempts, "number minor"],
              [t("Made", "创建于"), (row) => <Time at={row.createdAt} />, "time minor"],
            ]}
          />
        )}
      </Loaded>
    </Section>
  );
}

export function Alerts(): ReactNode {
  const { group, cursor } = useRoute().params;
  const list = useRead("alerts.list", { group, cursor, limit: LISTED });
  const total = list.data?.total;
  return (
    <Page
      title={t("Alerts", "告警")}
      lead={t("An alert stays open until its job recovers.", "告警会一直保持，直到作业恢复。")}
      actions={<GroupFilter />}
    >
      <Section title={t("Open", "未解除") + (total ? ` · ${number(total)}` : "")}>
        <Loaded query={list}>
          {({ items, cursor: next }) => (
            <>
              <Table
                rows={items}
                keyOf={({ group: own, job, task, kind }) => JSON.stringify([own, job, task, kind])}
                empty={t("No alert is open.", "没有未解除的告警。")}
                columns={[
                  [t("Job", "作业"), (row) => <Subject {...row} />],
                  [t("Kind", "类型"), (row) => <State of={row.kind} />],
                  ["", message, "wide minor"],
                  [t("Host", "主机"), (row) => row.host ?? NOTHING, "cut minor"],
                  [t("Times", "次数"), (row) => number(row.count), "number minor"],
                  [t("Since", "开始于"), (row) => <Time at={row.openedAt} />, "time"],
                ]}
              />
              <Pager next={next} />
            </>
          )}
        </Loaded>
      </Section>
      {may("alerts.destinations") && <Destinations />}
      <Deliveries />
    </Page>
  );
}

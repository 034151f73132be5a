import type { CSSProperties, ReactNode } from "react";
import { call } from "../app/api.js";
import { MODEL, type Output } from "../app/model.js";
import { may, useRead } from "../app/queries.js";
import { t } from "../app/words.js";
import { Action } from "../ui/actions.js";
import { Loaded, Page, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { NOTHING, State, Time } from "../ui/values.js";
import { Losses } from "./losses.js";

type Node = Output<"nodes.list">[number];

/** Steps of the golden angle keep neighbours apart however many there are. */
const colourOf = (place: number): CSSProperties => ({ "--hue": 175 + place * 137.5 }) as CSSProperties;

function standby({ id, label, state }: Node): ReactNode {
  const resting = state === "standby";
  const question = t(
    `${label} will give up its shards. If no other node is active, nothing fires.`,
    `${label} 将交出它的分片。若没有其他活跃节点，则不会有任何触发。`,
  );
  return (
    <Action
      needs="nodes.standby"
      look="quiet"
      confirm={resting ? undefined : question}
      run={() => call(resting ? "nodes.activate" : "nodes.standby", { id })}
    >
      {resting ? t("Activate", "激活") : t("Stand by", "待机")}
    </Action>
  );
}

function Cluster({ nodes }: { nodes: Node[] }): ReactNode {
  const owners = Array.from({ length: MODEL.SHARDS }, (_, shard) =>
    nodes.findIndex((node) => node.shards.includes(shard)),
  );
  const unowned = owners.filter((place) => place < 0).length;
  const name = (node: Node): ReactNode => (
    <>
      <i className="shard" style={colourOf(nodes.indexOf(node))}>
        {nodes.indexOf(node) + 1}
      </i>
      <span className="name" title={node.id}>
        {node.label}
      </span>
    </>
  );
  return (
    <>
      <Table
        rows={nodes}
        keyOf={(node) => node.id}
        empty={t("No node is running.", "没有节点在运行。")}
        columns={[
          [t("Node", "节点"), name],
          [t("State", "状态"), (node) => <State of={node.state} />],
          [t("Address", "地址"), (node) => node.address ?? NOTHING, "wide minor"],
          [t("Shards", "分片"), (node) => node.shards.length, "number"],
          [t("Executors", "执行器"), (node) => node.executors, "number minor"],
          [t("Version", "版本"), (node) => node.version, "minor"],
          [t("Zone rules", "时区规则"), (node) => node.zoneRules ?? NOTHING, "minor"],
          [t("Started", "启动于"), (node) => <Time at={node.startedAt} />, "time minor"],
          may("nodes.standby") && ["", standby, "controls"],
        ]}
      />
      <Losses kind="node" />
      <Section
        title={t("Shards", "分片")}
        aside={
          unowned > 0 && <span className="bad toned">{t(`${unowned} have no owner`, `${unowned} 个没有归属`)}</span>
        }
      >
        <div className="shards">
          {owners.map((place, shard) => (
            <i
              key={shard}
              className={place < 0 ? "shard unowned" : "shard"}
              style={colourOf(place)}
              title={`${shard}: ${nodes[place]?.label ?? "–"}`}
            >
              {place < 0 ? "–" : place + 1}
            </i>
          ))}
        </div>
      </Section>
    </>
  );
}

export function Nodes(): ReactNode {
  const paused = useRead("cluster.status", {}).data?.paused;
  const question = t(
    "No trigger will fire, and no one-off work will start, until you resume.",
    "恢复之前，所有触发器都不会触发，一次性任务也不会开始。",
  );
  return (
    <Page
      title={t("Nodes", "节点")}
      lead={t(
        "The scheduler processes. Each job belongs to a shard, and each shard to one node.",
        "调度器进程。每个作业属于一个分片，每个分片归一个节点。",
      )}
      actions={
        !paused && (
          <Action needs="cluster.pause" confirm={question} run={() => call("cluster.pause", {})}>
            {t("Pause everything", "全部暂停")}
          </Action>
        )
      }
    >
      <Loaded query={useRead("nodes.list", {})}>{(nodes) => <Cluster nodes={nodes} />}</Loaded>
    </Page>
  );
}

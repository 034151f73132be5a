import { type ReactNode, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import { call } from "../app/api.js";
import type { Input, Output } from "../app/model.js";
import { identity, useRead } from "../app/queries.js";
import { t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { List, Select, Text } from "../ui/fields.js";
import { Loaded, Notice, Page } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { State, Time } from "../ui/values.js";
import { binder } from "./editor-binding.js";
import { Sessions } from "./sessions.js";

type Created = Output<"tokens.create">;

function TokenDialog({ onCreated, onClose }: { onCreated: (token: Created) => void; onClose: () => void }): ReactNode {
  const [draft, setDraft] = useState<Input<"tokens.create">>({
    name: "",
    role: "viewer",
    groups: identity().groups ?? undefined,
    pools: identity().pools ?? undefined,
  });
  const [issues, setIssues] = useState<Issue[]>();
  const bind = binder(draft, setDraft, issues);
  const roles = {
    viewer: t("viewer: reads", "viewer：只读"),
    operator: t("operator: also changes jobs and runs", "operator：还可修改作业和运行"),
    admin: t("admin: also tokens, alerts and nodes", "admin：还可管理令牌、告警和节点"),
  };
  return (
    <Dialog
      title={t("New token", "新建令牌")}
      verb={t("Create", "创建")}
      run={() => call("tokens.create", { ...draft, pools: draft.groups && draft.pools }).then(onCreated)}
      onClose={onClose}
      onIssues={setIssues}
    >
      <Text
        label={t("Name", "名称")}
        hint={t("What the audit log calls its holder.", "审计日志中对持有者的称呼。")}
        required
        {...bind("name")}
      />
      <Select label={t("Role", "角色")} options={roles} {...bind("role")} />
      <List
        label={t("Groups", "分组")}
        placeholder={t("All; or billing, reports", "全部；例如 billing, reports")}
        {...bind("groups")}
      />
      {draft.groups && (
        <List
          label={t("Pools", "执行器池")}
          hint={t("Where it may run tasks.", "它可以在哪些池中运行任务。")}
          placeholder={t("Those that its groups' jobs use", "其分组的作业所用的池")}
          {...bind("pools")}
        />
      )}
      <Text
        label={t("Expires in", "有效期")}
        placeholder={t("Never; or 90d", "永久；例如 90d")}
        {...bind("expiresIn")}
      />
    </Dialog>
  );
}

function revoke({ id, name, state }: Output<"tokens.list">[number]): ReactNode {
  const own = id === identity().id ? t(" You are signed in with it.", "你正在使用它登录。") : "";
  const question = t(`"${name}" will stop working at once.`, `“${name}”将立即失效。`) + own;
  return (
    state === "active" && (
      <Action needs="tokens.revoke" look="quiet" confirm={question} run={() => call("tokens.revoke", { id })}>
        {t("Revoke", "吊销")}
      </Action>
    )
  );
}

function poolsOf({ groups, pools }: Output<"tokens.list">[number]): ReactNode {
  const unnamed = groups ? t("Its jobs'", "其作业所用") : t("All", "全部");
  return pools?.join(", ") ?? <span className="faint">{unnamed}</span>;
}

export function Tokens(): ReactNode {
  const [created, setCreated] = useState<Created>();
  return (
    <Page
      title={t("Tokens", "令牌")}
      lead={t("Who may use the API, the command line and this dashboard.", "谁可以使用 API、命令行和本控制台。")}
      actions={
        <Opener
          needs="tokens.create"
          look="primary"
          dialog={(onClose) => <TokenDialog onCreated={setCreated} onClose={onClose} />}
        >
          {t("New token", "新建令牌")}
        </Opener>
      }
    >
      {created && (
        <Notice tone="good">
          <Text
            label={t(`The secret of "${created.name}"`, `“${created.name}”的密钥`)}
            hint={t(
              "Copy it now. It is not stored, and cannot be shown again.",
              "请立即复制。它不会被保存，也无法再次显示。",
            )}
            className="code"
            readOnly
            value={created.secret}
            onChange={() => {}}
            onFocus={({ target }) => target.select()}
          />
        </Notice>
      )}
      <Loaded query={useRead("tokens.list", {}, "slow")}>
        {(tokens) => (
          <Table
            rows={tokens}
            keyOf={(row) => row.id}
            empty={t("There are no tokens.", "没有令牌。")}
            columns={[
              [t("Name", "名称"), (row) => <span className="name">{row.name}</span>],
              [t("State", "状态"), (row) => <State of={row.state} />],
              [t("Role", "角色"), (row) => row.role],
              [
                t("Groups", "分组"),
                (row) => row.groups?.join(", ") ?? <span className="faint">{t("All", "全部")}</span>,
                "wide minor",
              ],
              [t("Pools", "执行器池"), poolsOf, "cut minor"],
              [t("Made by", "创建者"), (row) => row.createdBy, "cut minor"],
              [t("Made", "创建于"), (row) => <Time at={row.createdAt} />, "time minor"],
              [t("Expires", "过期"), (row) => <Time at={row.expiresAt} />, "time minor"],
              ["", revoke, "controls"],
            ]}
          />
        )}
      </Loaded>
      <Sessions />
    </Page>
  );
}

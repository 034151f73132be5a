import type { ReactNode } from "react";
import { call } from "../app/api.js";
import type { Output } from "../app/model.js";
import { identity, may, useRead } from "../app/queries.js";
import { SIGN_IN } from "../app/server.js";
import { t } from "../app/words.js";
import { Action } from "../ui/actions.js";
import { Loaded, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Time } from "../ui/values.js";

function end({ id, name }: Output<"sessions.list">[number]): ReactNode {
  const own = id === identity().id ? t(" This is your own session.", "这是你自己的会话。") : "";
  const question = t(
    `${name} will be signed out at once, and can sign in again while the provider allows it.`,
    `${name} 将立即退出；只要身份提供方允许，仍可再次登录。`,
  );
  return (
    <Action needs="sessions.end" look="quiet" confirm={question + own} run={() => call("sessions.end", { id })}>
      {t("End", "结束")}
    </Action>
  );
}

/** Left out where single sign-on is not in use. */
export function Sessions(): ReactNode {
  const allowed = may("sessions.list");
  const list = useRead("sessions.list", allowed ? {} : undefined, "slow");
  if (!allowed || (SIGN_IN.by !== "provider" && !list.data?.length)) return null;
  return (
    <Section title={t("Signed in through single sign-on", "通过单点登录的会话")}>
      <Loaded query={list}>
        {(sessions) => (
          <Table
            rows={sessions}
            keyOf={(row) => row.id}
            empty={t("Nobody is.", "暂无会话。")}
            columns={[
              [t("Name", "名称"), (row) => <span className="name">{row.name}</span>],
              [t("Role", "角色"), (row) => row.role],
              [
                t("Groups", "分组"),
                (row) => row.groups?.join(", ") ?? <span className="faint">{t("All", "全部")}</span>,
                "wide minor",
              ],
              [t("Since", "登录于"), (row) => <Time at={row.createdAt} />, "time minor"],
              [t("Expires", "过期"), (row) => <Time at={row.expiresAt} />, "time minor"],
              ["", end, "controls"],
            ]}
          />
        )}
      </Loaded>
    </Section>
  );
}

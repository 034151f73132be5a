import type { ReactNode } from "react";
import type { Output } from "../app/model.js";
import { may, useRead } from "../app/queries.js";
import { t } from "../app/words.js";
import { deliveryFailureInChinese } from "../chinese/translate.js";
import { Notice } from "../ui/page.js";
import { State, Time } from "../ui/values.js";

type Stored = Output<"alerts.destinations">[number];

export const failureText = (reason: string): string => t(reason, deliveryFailureInChinese(reason));

function troubleOf({ secrets, status }: Stored): string | undefined {
  if (secrets === "unreadable") {
    return t(
      "This scheduler lacks the secret that encrypted it, and cannot send to it.",
      "此调度器没有加密它所用的密钥，无法向其发送。",
    );
  }
  if (status.state === "withheld") {
    return t(
      "No heartbeat is sent while the cluster is paused, or some of it cannot fire.",
      "集群已暂停或有部分无法触发时，不会发送心跳。",
    );
  }
  return status.error === null ? undefined : failureText(status.error);
}

export function DestinationStatus({ of }: { of: Stored }): ReactNode {
  const { state, triedAt, failingSince } = of.status;
  return (
    <>
      <State of={state} />{" "}
      {triedAt && (
        <span className="faint">
          {state === "failing" ? t("since ", "始于 ") : t("last sent ", "上次发送于 ")}
          <Time at={state === "failing" ? failingSince : triedAt} />
        </span>
      )}
      <div className="bad toned">{troubleOf(of)}</div>
      {of.secrets === "unencrypted" && (
        <div className="bad toned">
          {t("Stored unencrypted: set CARILLON_SECRET.", "未加密存储：请设置 CARILLON_SECRET。")}
        </div>
      )}
    </>
  );
}

/** For every page, as nobody is told when alerts do not arrive. */
export function FailingDestinations(): ReactNode {
  const { data = [] } = useRead("alerts.destinations", may("alerts.destinations") ? {} : undefined, "slow");
  const names = data.flatMap(({ name, status }) => (status.state === "failing" ? name : []));
  if (names.length === 0) return null;
  const listed = names.slice(0, 5).join(", ") + (names.length > 5 ? ", …" : "");
  return (
    <Notice tone="warn">
      {t(`Alerts or heartbeats are not reaching ${listed}.`, `告警或心跳未能送达 ${listed}。`)}
      <a className="button" href="#/alerts">
        {t("See why", "查看原因")}
      </a>
    </Notice>
  );
}

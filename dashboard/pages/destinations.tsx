import { type ReactNode, useState } from "react";
import type { Issue } from "../../src/model/errors.js";
import { call } from "../app/api.js";
import { type Input, MODEL, type Output } from "../app/model.js";
import { useRead } from "../app/queries.js";
import { ROOT } from "../app/server.js";
import { stateName, t } from "../app/words.js";
import { Action, Dialog, Opener } from "../ui/actions.js";
import { Check, Checks, List, Select, Text } from "../ui/fields.js";
import { Loaded, Section } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { announce } from "../ui/toast.js";
import { NOTHING } from "../ui/values.js";
import { DestinationStatus, failureText } from "./destination-status.js";
import { binder } from "./editor-binding.js";

type Stored = Output<"alerts.destinations">[number];
type Draft = Omit<Input<"alerts.putDestination">, "secret" | "to"> & {
  secret?: string;
  robotSecret?: string;
  to?: string[];
};

const typeNames = (): Record<Stored["type"], string> => ({
  webhook: "Webhook",
  email: t("Email", "邮件"),
  slack: "Slack",
  dingtalk: t("DingTalk", "钉钉"),
  feishu: t("Feishu", "飞书"),
  wecom: t("WeCom", "企业微信"),
  heartbeat: t("Heartbeat", "心跳"),
});
const URL_EXAMPLES: Record<Stored["type"], string> = {
  webhook: "https://",
  email: "smtps://USER:PASSWORD@HOST",
  slack: "https://hooks.slack.com/services/…",
  dingtalk: "https://oapi.dingtalk.com/robot/send?access_token=…",
  feishu: "https://open.feishu.cn/open-apis/bot/v2/hook/…",
  wecom: "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=…",
  heartbeat: "https://",
};
const newSecret = (): string => `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;

/** Its URL and secret are never given out, so a destination cannot be edited: only replaced. */
function DestinationDialog({ taken, onClose }: { taken: string[]; onClose: () => void }): ReactNode {
  const [draft, setDraft] = useState<Draft>(() => ({
    name: "",
    type: "webhook",
    url: "",
    secret: newSecret(),
    dashboard: ROOT,
  }));
  const [issues, setIssues] = useState<Issue[]>();
  const bind = binder(draft, setDraft, issues);
  const {
    name,
    type,
    url,
    secret,
    robotSecret,
    from,
    to,
    dashboard,
    groups,
    kinds = [...MODEL.ALERT_KINDS],
    every,
  } = draft;
  const chosen = { groups, kinds: kinds.length < MODEL.ALERT_KINDS.length ? kinds : undefined };
  const linked = { dashboard, ...chosen };
  const signed = { secret: robotSecret, ...linked };
  const own = {
    webhook: { secret, ...chosen },
    email: { from, to, ...linked },
    slack: linked,
    dingtalk: signed,
    feishu: signed,
    wecom: linked,
    heartbeat: { every },
  }[type];
  return (
    <Dialog
      title={t("New destination", "新建告警目标")}
      verb={taken.includes(name) ? t("Replace the one of this name", "替换同名目标") : t("Save", "保存")}
      run={() => call("alerts.putDestination", { name, type, url, ...own })}
      onClose={onClose}
      onIssues={setIssues}
    >
      <div className="form">
        <Text label={t("Name", "名称")} required {...bind("name")} />
        <Select label={t("Type", "类型")} options={typeNames()} {...bind("type")} />
      </div>
      <Text label="URL" required placeholder={URL_EXAMPLES[type]} {...bind("url")} />
      {type === "webhook" && (
        <Text
          label={t("Signing secret", "签名密钥")}
          className="code"
          hint={t("Give it to the receiver now: it is not shown again.", "请立即交给接收方，之后不再显示。")}
          required
          {...bind("secret")}
        />
      )}
      {own === signed && (
        <Text
          label={t("Signing secret", "签名密钥")}
          className="code"
          hint={t(
            "From the robot's security settings, if it checks signatures.",
            "若机器人启用了签名校验，请从其安全设置中复制。",
          )}
          {...bind("robotSecret")}
          error={bind("secret").error}
        />
      )}
      {"dashboard" in own && (
        <Text
          label={t("Dashboard's address", "控制台地址")}
          hint={t("Each alert links to its run there.", "每条告警都会链接到其中对应的运行。")}
          {...bind("dashboard")}
        />
      )}
      {type === "email" && (
        <div className="form">
          <Text label={t("From", "发件人")} type="email" required {...bind("from")} />
          <List label={t("To", "收件人")} required {...bind("to")} />
        </div>
      )}
      {type === "heartbeat" ? (
        <Text label={t("Every", "每隔")} placeholder="1m" {...bind("every")} />
      ) : (
        <>
          <List label={t("Groups", "分组")} placeholder={t("All", "全部")} {...bind("groups")} />
          <Checks label={t("Kinds", "告警类型")} error={bind("kinds").error}>
            {MODEL.ALERT_KINDS.map((kind) => (
              <Check
                key={kind}
                label={stateName(kind)}
                value={kinds.includes(kind)}
                onChange={(on) => bind("kinds").onChange(on ? [...kinds, kind] : kinds.filter((each) => each !== kind))}
              />
            ))}
          </Checks>
        </>
      )}
    </Dialog>
  );
}

/** A heartbeat carries no alerts, so it has no choice of them. */
function choiceOf({ type }: Stored, names: string[] | undefined): ReactNode {
  return type === "heartbeat" ? NOTHING : (names?.join(", ") ?? t("All", "全部"));
}

function controls({ name }: Stored): ReactNode {
  const test = async (): Promise<void> => {
    const { error } = (await call("alerts.test", { name }))[0]!;
    if (error === null) announce(t(`The test reached "${name}".`, `测试消息已送达“${name}”。`));
    else announce(t(`The test did not reach "${name}": `, `测试消息未能送达“${name}”：`) + failureText(error), "bad");
  };
  const question = t(
    `Delete "${name}", with any messages that it has not been sent?`,
    `删除“${name}”及其未发送的消息？`,
  );
  return (
    <>
      <Action needs="alerts.test" look="quiet" run={test}>
        {t("Test", "测试")}
      </Action>
      <Action
        needs="alerts.deleteDestination"
        look="quiet"
        confirm={question}
        run={() => call("alerts.deleteDestination", { name })}
      >
        {t("Delete", "删除")}
      </Action>
    </>
  );
}

export function Destinations(): ReactNode {
  const query = useRead("alerts.destinations", {});
  const taken = query.data?.map((each) => each.name) ?? [];
  const add = (
    <Opener needs="alerts.putDestination" dialog={(onClose) => <DestinationDialog taken={taken} onClose={onClose} />}>
      {t("New destination", "新建告警目标")}
    </Opener>
  );
  return (
    <Section title={t("Destinations", "告警目标")} aside={add}>
      <Loaded query={query}>
        {(rows) => (
          <Table
            rows={rows}
            keyOf={(row) => row.name}
            empty={t("There is no destination, so alerts reach nobody.", "没有告警目标，告警不会通知任何人。")}
            columns={[
              [t("Name", "名称"), (row) => <span className="name">{row.name}</span>],
              [t("State", "状态"), (row) => <DestinationStatus of={row} />, "wrap"],
              [t("Type", "类型"), (row) => typeNames()[row.type], "minor"],
              [t("To", "发往"), (row) => row.to?.join(", ") ?? row.server, "cut minor"],
              [t("Groups", "分组"), (row) => choiceOf(row, row.groups), "cut minor"],
              [t("Kinds", "告警类型"), (row) => choiceOf(row, row.kinds?.map(stateName)), "cut minor"],
              ["", controls, "controls minor"],
            ]}
          />
        )}
      </Loaded>
    </Section>
  );
}

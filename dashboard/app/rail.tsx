import type { ReactNode } from "react";
import bell from "../bell.svg";
import { Select } from "../ui/fields.js";
import { announce } from "../ui/toast.js";
import { useFreshness } from "./freshness.js";
import type { Name } from "./model.js";
import { prefer, preferences } from "./preferences.js";
import { identity, live, may } from "./queries.js";
import { href, useRoute } from "./route.js";
import { SIGN_IN } from "./server.js";
import { signOut } from "./sign-out.js";
import { useStore } from "./store.js";
import { clockTime, shownZone, tick } from "./time.js";
import { errorText, t } from "./words.js";

export function Brand(): ReactNode {
  return (
    <a className="brand" href="#/">
      <img src={bell} alt="" width={22} height={22} />
      Carillon
    </a>
  );
}

export function LanguageChoice(): ReactNode {
  return (
    <Select
      label={t("Language", "语言")}
      value={preferences.value.language}
      options={{ en: "English", zh: "中文" }}
      onChange={(value) => prefer("language", value)}
    />
  );
}

function Clock(): ReactNode {
  const [tone, label] = {
    live: ["good", t("Live", "实时")],
    paused: ["idle", t("Refresh paused", "刷新已暂停")],
    stale: ["bad", t("No answer", "无响应")],
  }[useFreshness()];
  return (
    <div className="clock">
      <strong>{clockTime(useStore(tick))}</strong>
      <span>{shownZone()}</span>
      <button
        className={`state ${tone}`}
        title={t("Pause or resume live refresh", "暂停或恢复实时刷新")}
        onClick={() => live.set(!live.value)}
      >
        {label}
      </button>
    </div>
  );
}

function stillSignedIn({ message }: Error): void {
  announce(t(`You are still signed in. ${message}`, `你仍处于登录状态。${errorText(message)}`), "bad");
}

export function Rail(): ReactNode {
  const [here = ""] = useRoute().path;
  const { theme, times } = preferences.value;
  const me = identity();
  const sections: [area: string, label: string, needs: Name][][] = [
    [
      ["", t("Overview", "总览"), "stats.attention"],
      ["jobs", t("Jobs", "作业"), "jobs.list"],
      ["runs", t("Runs", "运行"), "runs.list"],
      ["forecast", t("Forecast", "预测"), "forecast.get"],
      ["calendars", t("Calendars", "日历"), "calendars.list"],
    ],
    [
      ["executors", t("Executors", "执行器"), "executors.list"],
      ["limits", t("Limits", "限流"), "limits.list"],
      ["nodes", t("Nodes", "节点"), "nodes.list"],
    ],
    [
      ["alerts", t("Alerts", "告警"), "alerts.list"],
      ["tokens", t("Tokens", "令牌"), "tokens.list"],
      ["audit", t("Audit log", "审计日志"), "audit.list"],
    ],
  ];
  return (
    <aside className="rail">
      <Brand />
      <Clock />
      <nav>
        {sections.map((links, i) => (
          <div key={i}>
            {links
              .filter(([, , needs]) => may(needs))
              .map(([area, label]) => (
                <a key={area} href={href([area])} aria-current={area === here ? "page" : undefined}>
                  {label}
                </a>
              ))}
          </div>
        ))}
      </nav>
      <footer>
        <Select
          label={t("Times", "时间")}
          value={times}
          options={{ relative: t("Relative", "相对"), local: t("Local", "本地"), utc: "UTC" }}
          onChange={(value) => prefer("times", value)}
        />
        <Select
          label={t("Theme", "主题")}
          value={theme}
          options={{ system: t("System", "跟随系统"), light: t("Light", "浅色"), dark: t("Dark", "深色") }}
          onChange={(value) => prefer("theme", value)}
        />
        <LanguageChoice />
        <div className="me">
          <span title={me.groups?.join(", ")}>
            <b>{me.name}</b> {me.role}
          </span>
          {SIGN_IN.by !== "application" && (
            <button className="quiet" onClick={() => void signOut().catch(stillSignedIn)}>
              {t("Sign out", "退出")}
            </button>
          )}
        </div>
      </footer>
    </aside>
  );
}

import { type ReactNode, useEffect, useState } from "react";
import { Alerts } from "../pages/alerts.js";
import { Audit } from "../pages/audit.js";
import { Calendars } from "../pages/calendars.js";
import { FailingDestinations } from "../pages/destination-status.js";
import { Editor } from "../pages/editor.js";
import { Executors } from "../pages/executors.js";
import { Forecast } from "../pages/forecast.js";
import { JobPage } from "../pages/job.js";
import { Jobs } from "../pages/jobs.js";
import { Limits } from "../pages/limits.js";
import { Nodes } from "../pages/nodes.js";
import { Overview } from "../pages/overview.js";
import { RunPage } from "../pages/run.js";
import { Runs } from "../pages/runs.js";
import { SignIn } from "../pages/sign-in.js";
import { Tokens } from "../pages/tokens.js";
import { Action } from "../ui/actions.js";
import { Empty, Loading, Notice, Page } from "../ui/page.js";
import { announce, Toast } from "../ui/toast.js";
import { call } from "./api.js";
import { credential, refusal } from "./credential.js";
import { FreshnessNotice } from "./freshness-notice.js";
import { preferences } from "./preferences.js";
import { identity, useIdentity, useRead } from "./queries.js";
import { Rail } from "./rail.js";
import { useRoute } from "./route.js";
import { useStore } from "./store.js";
import { setClock } from "./time.js";
import { errorText, t } from "./words.js";

function pageAt([area = "", first, name, verb]: string[]): ReactNode {
  if (area === "jobs" && first && name) {
    const job = { group: first, name };
    return verb === "edit" || verb === "copy" ? <Editor from={job} copy={verb === "copy"} /> : <JobPage job={job} />;
  }
  if (area === "jobs" && first === "new") return <Editor />;
  if (area === "runs" && first) return <RunPage id={first} />;
  const lists = new Map([
    ["", Overview],
    ["jobs", Jobs],
    ["runs", Runs],
    ["forecast", Forecast],
    ["calendars", Calendars],
    ["executors", Executors],
    ["limits", Limits],
    ["nodes", Nodes],
    ["alerts", Alerts],
    ["tokens", Tokens],
    ["audit", Audit],
  ]);
  const List = lists.get(area);
  if (List) return <List />;
  return (
    <Page title={t("No such page", "页面不存在")}>
      <Empty>
        <a href="#/">{t("Go to the overview", "返回总览")}</a>
      </Empty>
    </Page>
  );
}

function Shell(): ReactNode {
  const { path } = useRoute();
  const page = JSON.stringify(path);
  const status = useRead("cluster.status", {});
  const storeTime = status.data?.now;
  useEffect(() => {
    if (storeTime) setClock(storeTime);
  }, [storeTime]);
  const refused = useStore(refusal);
  useEffect(() => {
    if (!refused) return;
    const { name } = identity();
    announce(t(`Still signed in as ${name}: ${refused}`, `仍以 ${name} 的身份登录：${errorText(refused)}`), "bad");
    refusal.set(undefined);
  }, [refused]);
  return (
    <div className="shell">
      <Rail />
      <main key={page}>
        <FreshnessNotice />
        {status.data?.paused && (
          <Notice tone="warn">
            {t("Everything is paused: no trigger fires.", "全部已暂停：触发器不会触发。")}
            <Action needs="cluster.resume" run={() => call("cluster.resume", {})}>
              {t("Resume everything", "全部恢复")}
            </Action>
          </Notice>
        )}
        {path[0] !== "alerts" && <FailingDestinations />}
        {pageAt(path)}
      </main>
      <Toast page={page} />
    </div>
  );
}

/** While the scheduler does not answer, the form is offered, and the page goes on asking. */
function SigningIn(): ReactNode {
  const { data, error } = useIdentity();
  // The query forgets its error whenever it asks again.
  const [problem, setProblem] = useState<Error>();
  if (error && error !== problem) setProblem(error);
  if (data) return <Shell />;
  return problem ? <SignIn problem={problem.message} /> : <Loading />;
}

/** Nothing below is memoised, so a change of language or of how times are shown redraws it all. */
export function App(): ReactNode {
  useStore(preferences);
  const current = useStore(credential);
  return current ? <SigningIn key={current.serial} /> : <SignIn />;
}

import type { Command } from "commander";
import type { AlertKind } from "../model/alert.js";
import { CarillonError } from "../model/errors.js";
import { readText } from "../runtime/variables.js";
import { apiCommand, type Call, withApi } from "./kit/api.js";
import { addNoun, repeated } from "./kit/command.js";
import { flag } from "./kit/environment.js";
import { brief, listing, note, plural, time, withProgress } from "./kit/output.js";
import { limitFlag, readList } from "./kit/pages.js";
import { addFlags } from "./kit/settings.js";

interface ListFlags {
  group?: string;
  job?: string;
  kind?: AlertKind;
  limit: number;
}

interface SetFlags extends Partial<Record<UrlFlag, string>> {
  dashboard?: string;
  signingSecret?: string;
  from?: string;
  to?: string[];
  group?: string[];
  kind?: AlertKind[];
  every?: string;
  trust?: string;
}

const MESSAGE_SHOWN = 100;
const URL_FLAGS = ["webhook", "smtp", "slack", "dingtalk", "feishu", "wecom", "heartbeat"] as const;
type UrlFlag = (typeof URL_FLAGS)[number];

async function list({ api, flags: { group, job, kind, limit }, show }: Call<ListFlags>): Promise<void> {
  const alerts = await readList("alerts", (page) => api.alerts.list({ group, job, kind, ...page }), limit);
  await show(alerts, () =>
    listing(alerts, "No open alerts.", {
      GROUP: (alert) => alert.group,
      JOB: (alert) => alert.job ?? `${alert.task} (one-off)`,
      KIND: (alert) => alert.kind,
      SINCE: (alert) => time(alert.openedAt),
      COUNT: (alert) => alert.count,
      RUN: (alert) => alert.runId,
      HOST: (alert) => alert.host,
      MESSAGE: (alert) => brief(alert.message, MESSAGE_SHOWN),
    }),
  );
}

async function deliveries({ api, args: [destination], flags, show }: Call<{ limit: number }>): Promise<void> {
  const all = await readList("messages", (page) => api.alerts.deliveries({ destination, ...page }), flags.limit);
  await show(all, () =>
    listing(all, "No messages.", {
      CREATED: (each) => time(each.createdAt),
      DESTINATION: (each) => each.destination,
      STATE: (each) => each.state,
      ATTEMPTS: (each) => each.attempts,
      NEXT: (each) => time(each.nextAttemptAt),
      SUMMARY: (each) => brief(each.summary, MESSAGE_SHOWN),
      ERROR: (each) => each.error,
    }),
  );
}

async function destinations({ api, show }: Call<object>): Promise<void> {
  const all = await api.alerts.destinations();
  await show(all, () =>
    listing(all, "No destinations. `carillon alerts set` adds one.", {
      NAME: (each) => each.name,
      TYPE: (each) => each.type,
      STATE: (each) => each.status.state,
      SERVER: (each) => each.server,
      TO: (each) => each.to?.join(", "),
      GROUPS: (each) => (each.type === "heartbeat" ? null : (each.groups?.join(", ") ?? "(all)")),
      KINDS: (each) => (each.type === "heartbeat" ? null : (each.kinds?.join(", ") ?? "(all)")),
      SECRETS: (each) => each.secrets,
      ERROR: (each) => each.status.error,
    }),
  );
}

async function set({ api, args: [name], flags, show }: Call<SetFlags>): Promise<void> {
  const [chosen, other] = URL_FLAGS.filter((key) => flags[key] !== undefined);
  if (!chosen || other) throw new CarillonError("invalid", `Give exactly one of --${URL_FLAGS.join(", --")}`);
  if (chosen === "webhook" && flags.signingSecret === undefined) {
    throw new CarillonError(
      "invalid",
      "A webhook needs --signing-secret. Make one with `echo whsec_$(openssl rand -base64 32)`, and give it to the receiver too",
    );
  }
  const { from, to, group: groups, kind: kinds, dashboard, every, trust } = flags;
  const destination = await api.alerts.putDestination(name!, {
    type: chosen === "smtp" ? "email" : chosen,
    url: flags[chosen]!,
    secret: ["webhook", "dingtalk", "feishu"].includes(chosen)
      ? flags.signingSecret?.trim().split(/[\s,]+/)
      : undefined,
    from,
    to: to?.flatMap((each) => each.split(",")).map((address) => address.trim()),
    groups,
    kinds,
    dashboard,
    every,
    ca: trust && readText("--trust", trust),
  });
  await show(destination, () => `Set the destination ${name}`);
  if (flags.json) return;
  if (!dashboard && chosen !== "webhook" && chosen !== "heartbeat")
    note("With --dashboard URL, its alerts link to their runs.");
  note("`carillon alerts test NAME` tries it.");
}

async function remove({ api, args: [name], show }: Call<object>): Promise<void> {
  await api.alerts.deleteDestination(name!);
  await show({ deleted: 1 }, () => `Deleted the destination ${name}`);
}

async function test({ api, args: [name], show }: Call<object>): Promise<void> {
  const results = await withProgress("Sending", () => api.alerts.test(name));
  await show(results, () =>
    listing(results, "", {
      DESTINATION: (each) => each.destination,
      RESULT: (each) => each.error ?? "sent",
    }),
  );
  if (results.length === 0)
    throw new CarillonError("not-found", "there is no destination to test; `carillon alerts set` adds one");
  const failed = results.filter((each) => !each.ok).length;
  if (failed > 0) throw new CarillonError("unavailable", `${plural(failed, "destination")} did not take the test`);
}

export function addAlertsCommand(program: Command): void {
  const alerts = addNoun(program, "alerts", "list open alerts, and set and test where they go");
  apiCommand(alerts, "list", "list open alerts, newest first", ["carillon alerts", "carillon alerts --kind failed"])
    .option("--group <group>", "only this group's")
    .option("--job <name>", "only those of jobs with this name")
    .option("--kind <kind>", "failed, timed-out, lost, misfired, no-executor, slow or overdue")
    .addOption(limitFlag(100))
    .action(withApi(list));
  apiCommand(alerts, "deliveries [destination]", "list recent messages and what became of them", [
    "carillon alerts deliveries",
  ])
    .addOption(limitFlag(50))
    .action(withApi(deliveries));
  apiCommand(alerts, "destinations", "list where alerts go", ["carillon alerts destinations"]).action(
    withApi(destinations),
  );
  const secret = { secret: true };
  addFlags(
    apiCommand(alerts, "set <name>", "create or replace a destination", [
      'carillon alerts set ops --webhook https://example.com/hook --signing-secret "$SECRET"',
      "carillon alerts set billing --smtp smtp://localhost --from cron@example.com --to ops@example.com --group billing",
      'carillon alerts set team --slack "$SLACK_URL" --dashboard https://carillon.example.com',
      "carillon alerts set monitor --heartbeat https://example.com/ping --every 1m",
    ]),
    flag("--webhook <url>", "where to POST signed JSON", secret),
    flag("--signing-secret <secret>", "a webhook's whsec_… secrets, or a DingTalk or Feishu robot's", secret),
    flag("--smtp <url>", "smtp://USER:PASSWORD@HOST:PORT or smtps://…, to send email", secret),
    flag("--slack <url>", "a Slack incoming webhook", secret),
    flag("--dingtalk <url>", "a DingTalk custom robot's webhook", secret),
    flag("--feishu <url>", "a Feishu or Lark custom bot's webhook", secret),
    flag("--wecom <url>", "a WeCom group robot's webhook", secret),
    flag("--heartbeat <url>", "what to GET for as long as the cluster can fire", secret),
  )
    .option("--from <address>", "the email's sender")
    .option("--to <address>", "a recipient; may be repeated", repeated)
    .option("--group <group>", "only this group's alerts; may be repeated (default: all)", repeated)
    .option("--kind <kind>", "only this kind of alert; may be repeated (default: all)", repeated)
    .option("--dashboard <url>", "where people open the dashboard, for links in email and chat")
    .option("--every <duration>", "the time between heartbeats (default: 1m)")
    .option("--trust <file>", "the certificates of the authorities to trust at the destination")
    .action(withApi(set));
  apiCommand(alerts, "delete <name>", "delete a destination and its unsent messages", [
    "carillon alerts delete ops",
  ]).action(withApi(remove));
  apiCommand(alerts, "test [name]", "send a test to one destination, or to all but heartbeats", [
    "carillon alerts test",
    "carillon alerts test ops",
  ]).action(withApi(test));
}

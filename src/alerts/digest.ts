/** What one message says: counts of all its news, and the first few alerts in full. Its size has a bound. */
import type { Alert, AlertKind } from "../model/alert.js";
import { jobLabel } from "../model/fields.js";
import { cut } from "../runtime/cut.js";
import { printable } from "../runtime/printable.js";

type Counts = Partial<Record<AlertKind, number>>;

type Tally = Record<"opened" | "recovered", Counts>;

export interface Digest extends Tally {
  /** How many of those counted are of one-off work. Left out if none is. */
  oneOffs?: Tally;
  alerts: Alert[];
  /** Null if there are too many to list. */
  groups: string[] | null;
}

/** All that a destination is sent. It is the same at every attempt. */
export interface Message {
  id: string;
  cluster: string | undefined;
  at: number;
  /** A test has none. */
  digest: Digest | undefined;
  /** Of an email that some recipients have already, the others. */
  recipients?: string[] | undefined;
}

const LISTED = 20;
/** Listed even past that, so that a flood of one kind does not hide another. */
const LISTED_OF_EACH_KIND = 2;
const GROUPS_LISTED = 100;

const WORDS: Record<AlertKind, [opened: string, recovered: string]> = {
  failed: ["failed", "succeeded after failing"],
  "timed-out": ["timed out", "succeeded after timing out"],
  lost: ["lost a run", "succeeded after losing a run"],
  misfired: ["misfired", "succeeded after misfiring"],
  "no-executor": ["found no executor", "found an executor"],
  slow: ["ran far longer than usual", "ended a slow run"],
  overdue: ["went too long without a success", "succeeded after too long"],
};

export const emptyDigest = (): Digest => ({ opened: {}, recovered: {}, alerts: [], groups: [] });

/** Returns the new count of the alert's kind. */
function countIn(tally: Tally, { kind, recoveredAt }: Alert): number {
  const counts = recoveredAt ? tally.recovered : tally.opened;
  return (counts[kind] = (counts[kind] ?? 0) + 1);
}

export function addTo(digest: Digest, alert: Alert): void {
  const count = countIn(digest, alert);
  if (alert.job === null) countIn((digest.oneOffs ??= { opened: {}, recovered: {} }), alert);
  if (digest.alerts.length < LISTED || count <= LISTED_OF_EACH_KIND) digest.alerts.push(alert);
  if (digest.groups?.includes(alert.group) === false && digest.groups.push(alert.group) > GROUPS_LISTED)
    digest.groups = null;
}

const sum = (counts: Counts): number => Object.values(counts).reduce((a, b) => a + b, 0);

export function unlisted({ opened, recovered, alerts }: Digest): number {
  return sum(opened) + sum(recovered) - alerts.length;
}

export function isAllClear({ opened }: Digest): boolean {
  return sum(opened) === 0;
}

function headline({ group, job, task, kind, recoveredAt }: Alert): string {
  const label = jobLabel({ group, name: job ?? task });
  return `${label}${job === null ? " (one-off)" : ""} ${WORDS[kind][recoveredAt ? 1 : 0]}`;
}

/** One line, as for an email's subject. */
export function summarise(digest: Digest | undefined): string {
  if (!digest) return "This is a test";
  if (digest.alerts.length === 1) return headline(digest.alerts[0]!);
  const phrases = (["opened", "recovered"] as const).flatMap((side, i) =>
    (Object.entries(digest[side]) as [AlertKind, number][]).flatMap(([kind, all]) => {
      const tasks = digest.oneOffs?.[side][kind] ?? 0;
      return Object.entries({ job: all - tasks, "one-off task": tasks })
        .filter(([, count]) => count > 0)
        .map(([noun, count]) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"} ${WORDS[kind][i]}`);
    }),
  );
  return phrases.join(", ");
}

const senderOf = ({ cluster }: Message): string => (cluster ? `[Carillon ${cluster}]` : "[Carillon]");

export const titleOf = (message: Message): string => `${senderOf(message)} ${summarise(message.digest)}`;

function linkTo({ runId }: Alert, dashboard: string): string {
  return `${dashboard.replace(/\/*$/, "")}/#/${runId ? `runs/${encodeURIComponent(runId)}` : "alerts"}`;
}

function paragraph(alert: Alert, dashboard: string | undefined): string {
  const facts = [
    `${alert.recoveredAt ? "Was: " : ""}${alert.message}`,
    `Since ${alert.openedAt}${alert.count > 1 ? `, ${alert.count} times` : ""}`,
    alert.recoveredAt && `Recovered at ${alert.recoveredAt}`,
    `Pool ${alert.pool}, task ${alert.task}${alert.host ? `, host ${alert.host}` : ""}`,
    dashboard ? linkTo(alert, dashboard) : alert.runId && `Run ${alert.runId}`,
  ];
  return printable([headline(alert), ...facts.filter(Boolean)].join("\n"), "\n    ");
}

/** Plain text. What users wrote is indented, so it cannot pass for another alert. */
export function describe(digest: Digest | undefined, dashboard: string | undefined): string {
  if (!digest) return "Carillon can send alerts to this address.\n";
  const more = unlisted(digest);
  const last =
    more > 0 ? [`And ${more.toLocaleString("en")} more. "carillon alerts list" shows all that are open.`] : [];
  return `${[...digest.alerts.map((alert) => paragraph(alert, dashboard)), ...last].join("\n\n")}\n`;
}

function shorten(alert: Alert, length: number): Alert {
  const [group, pool, task, message] = [alert.group, alert.pool, alert.task, alert.message].map((text) =>
    cut(text, length),
  );
  return {
    ...alert,
    group: group!,
    job: alert.job && cut(alert.job, length),
    pool: pool!,
    task: task!,
    message: message!,
  };
}

/** A title and as many alerts as `fits` accepts. If even one is too long, its names and message are cut. */
export function describeWithin(
  message: Message,
  dashboard: string | undefined,
  fits: (text: string) => boolean,
): string {
  const { digest } = message;
  if (!digest) return titleOf(message);
  // A lone alert begins with its own headline, which the title would repeat.
  const start = digest.alerts.length === 1 ? `${senderOf(message)} ` : `${titleOf(message)}\n\n`;
  const choices = [
    ...digest.alerts.map((_, dropped) => digest.alerts.slice(0, digest.alerts.length - dropped)),
    ...[200, 100, 40].map((length) => digest.alerts.slice(0, 1).map((alert) => shorten(alert, length))),
  ];
  const texts = choices.map((alerts) => start + describe({ ...digest, alerts }, dashboard).trimEnd());
  return texts.find(fits) ?? texts.at(-1)!;
}

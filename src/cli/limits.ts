import type { Command } from "commander";
import { describeLimit } from "../model/limit-label.js";
import type { LimitView } from "../operations/limits/list.js";
import { apiCommand, type Call, withApi } from "./kit/api.js";
import { addNoun, wholeNumber } from "./kit/command.js";
import { brief, listing, note } from "./kit/output.js";

interface OverrideFlags {
  concurrency?: number;
  rate?: number;
  per?: string;
  force?: boolean;
}

const KEYS_SHOWN = 3;
const KEY_WIDTH = 30;

function describeOverride({ declared }: LimitView): string | undefined {
  if (!declared) return undefined;
  return (declared.concurrency ?? declared.rate) === undefined
    ? "yes; nothing names it now"
    : `from ${describeLimit(declared)}`;
}

const describeKeys = ({ keys }: LimitView): string | undefined =>
  keys
    .slice(0, KEYS_SHOWN)
    .map(({ key, used, waiting }) => `${brief(key ?? "(none)", KEY_WIDTH)} ${used}+${waiting}`)
    .join(", ") || undefined;

async function list({ api, show }: Call<object>): Promise<void> {
  const limits = await api.limits.list();
  await show(limits, () =>
    listing(limits.items, "No task, job or present run has limits.", {
      LIMIT: (each) => each.label,
      ALLOWS: describeLimit,
      USED: (each) => each.used,
      WAITING: (each) => each.waiting,
      OVERRIDDEN: describeOverride,
      "KEYS (USED+WAITING)": describeKeys,
    }),
  );
  if (limits.partial) note("There are more limits, or more keys in use, than are counted here");
}

async function override({ api, args: [name], flags, show }: Call<OverrideFlags>): Promise<void> {
  const { concurrency, rate, per, force } = flags;
  await api.limits.override(name!, { concurrency, rate, per, force });
  await show({ name, concurrency, rate, per }, () => `Overrode the limit ${name}, until it is reset`);
}

async function reset({ api, args: [name], show }: Call<object>): Promise<void> {
  await api.limits.reset(name!);
  await show({ name }, () => `The limit ${name} holds as it is declared`);
}

export function addLimitsCommand(program: Command): void {
  const limits = addNoun(program, "limits", "list limits on concurrency and rate, and override named ones");
  apiCommand(limits, "list", "list limits, with their use and backlog", ["carillon limits"]).action(withApi(list));
  apiCommand(limits, "override <name>", "give a named limit other amounts, with no deploy", [
    "carillon limits override mail-api --rate 2 --per 1s",
    "carillon limits override warehouse --concurrency 0",
  ])
    .option("--concurrency <n>", "runs at once; 0 lets nothing start", wholeNumber)
    .option("--rate <n>", "starts in each period; 0 lets nothing start", wholeNumber)
    .option("--per <duration>", "the rate's period (default: the declared one)")
    .option("--force", "even if no such limit is known now")
    .action(withApi(override));
  apiCommand(limits, "reset <name>", "lift an override", ["carillon limits reset mail-api"]).action(withApi(reset));
}

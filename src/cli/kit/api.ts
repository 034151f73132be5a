/**
 * Commands that talk to the API:
 *
 *     apiCommand(parent, "get <job>", "show a job", ["carillon jobs get hello"])
 *       .addOption(groupFlag())
 *       .action(withApi<{ group?: string }>(async ({ api, args, flags, show }) => {
 *         const job = await api.jobs.get(await findJob(api, args[0]!, flags.group));
 *         await show(job, () => details({ Name: job?.name }));
 *       }));
 *
 * Flags get their environment variables by themselves. Throw a `CarillonError` to fail.
 */
import type { Command } from "commander";
import { CarillonError } from "../../model/errors.js";
import type { Api } from "../../operations/api.js";
import { findDev } from "../dev/session.js";
import { addCommand } from "./command.js";
import { setting } from "./environment.js";
import { print, printJson } from "./output.js";
import { addFlags, caFlag, DEFAULT_LISTEN, readCa } from "./settings.js";

export interface ApiFlags {
  url?: string;
  token?: string;
  ca?: string;
  json?: boolean;
}

export interface Call<Flags> {
  api: Api;
  args: string[];
  flags: Flags & ApiFlags;
  /** Prints `value` if --json was given, and otherwise what `text` makes. */
  show: (value: unknown, text: () => string | Promise<string>) => Promise<void>;
}

export function apiCommand(parent: Command, usage: string, description: string, examples: string[]): Command {
  const command = addCommand(parent, usage, description, examples);
  const options = [
    setting("--url <url>", `any node (default: the carillon dev of this folder, or ${DEFAULT_LISTEN})`, {
      neverEmpty: true,
    }),
    setting("--token <token>", "an API token", { secret: true }),
    caFlag(),
  ];
  return addFlags(
    command.option("--json", "print JSON, for scripts"),
    options.map((option) => option.helpGroup("Connection:")),
  );
}

export async function connectTo(flags: ApiFlags): Promise<Api> {
  const { connect } = await import("../../http/client.js");
  const { parseAddress, urlOf } = await import("../../runtime/address.js");
  const dev = findDev();
  const url = flags.url ?? dev?.url ?? DEFAULT_LISTEN;
  const isDev = urlOf(parseAddress(url)) === dev?.url;
  const token = flags.token ?? (isDev ? dev.token : undefined);
  if (token === undefined) {
    const lead =
      flags.url === undefined
        ? "No `carillon dev` is running in this folder. For another scheduler, set CARILLON_URL and"
        : "This needs a token: set";
    throw new CarillonError(
      "invalid",
      `${lead} CARILLON_TOKEN. \`carillon tokens create --store URL\` makes a first token.`,
    );
  }
  return connect({ url, token, ca: isDev ? undefined : readCa(flags.ca) });
}

type Lender = (command: Command, work: (api: Api) => Promise<void>) => Promise<void>;

const overHttp: Lender = async (command, work) => work(await connectTo(command.opts()));

/** Makes a command's action out of `work`. */
export function withApi<Flags = object>(
  work: (call: Call<Flags>) => Promise<void>,
  lend = overHttp,
): (this: Command) => Promise<void> {
  return function () {
    const flags = this.opts<Flags & ApiFlags>();
    const show: Call<Flags>["show"] = async (value, text) => (flags.json ? printJson(value) : print(await text()));
    return lend(this, (api) => work({ api, args: this.args, flags, show }));
  };
}

/** What a `get` gave, or else the error for its absence. `what` completes "there is no …". */
export function found<T>(value: T | null, what: string): T {
  if (value === null) throw new CarillonError("not-found", `there is no ${what}`);
  return value;
}

/** Tokens and sessions, and the log of what their holders did. */
import { existsSync } from "node:fs";
import type { Command } from "commander";
import { CarillonError } from "../model/errors.js";
import type { Api } from "../operations/api.js";
import type { Role } from "../operations/calls/operation.js";
import { findDev } from "./dev/session.js";
import { apiCommand, type ApiFlags, type Call, connectTo, withApi } from "./kit/api.js";
import { addNoun, repeated } from "./kit/command.js";
import { isTyped } from "./kit/environment.js";
import { groupFlag } from "./kit/job.js";
import { brief, listing, note, time } from "./kit/output.js";
import { limitFlag, readList } from "./kit/pages.js";
import { addFlags, LOCAL_FOLDER, type StoreFlags, storeFlags } from "./kit/settings.js";

interface CreateFlags {
  name?: string;
  role?: Role;
  group?: string[];
  pool?: string[];
  expiresIn?: string;
}

interface AuditFlags {
  group?: string;
  target?: string;
  actor?: string;
  operation?: string;
  limit: number;
}

const DETAIL_SHOWN = 100;

/** What is typed decides. After that the API comes first, if there is a token for it. */
function goesToStore(command: Command): boolean {
  const { store, url, token } = command.opts<ApiFlags & StoreFlags>();
  const typedApi = isTyped(command, "url") || isTyped(command, "token");
  if (typedApi && isTyped(command, "store"))
    throw new CarillonError("invalid", "Give --store, or --url and --token, not both");
  if (typedApi || isTyped(command, "store")) return !typedApi;
  if (token !== undefined) return false;
  return store !== undefined || (url === undefined && !findDev() && existsSync(`${LOCAL_FOLDER}/carillon.db`));
}

async function viaStoreOrApi(command: Command, work: (api: Api) => Promise<void>): Promise<void> {
  const flags = command.opts<ApiFlags & StoreFlags>();
  if (!goesToStore(command)) return work(await connectTo(flags));
  if (flags.store?.endsWith("memory:")) {
    throw new CarillonError(
      "invalid",
      "No other process can reach a store in memory; start its scheduler with CARILLON_ADMIN_TOKEN",
    );
  }
  await (await import("../operations/direct.js")).withStore(flags, work);
}

async function create({ api, flags, show }: Call<CreateFlags>): Promise<void> {
  // Only the first token, made straight in the store, is an admin's without asking.
  const direct = !("url" in api);
  const { role = direct ? "admin" : "viewer", name, group: groups, pool: pools, expiresIn } = flags;
  const naming = name === undefined ? { name: role, numbered: true } : { name };
  const token = await api.tokens.create({ ...naming, role, groups, pools, expiresIn });
  await show(token, () => token.secret);
  if (!flags.json)
    note(`Made the token "${token.name}" (${token.id}) with the role ${role}. It cannot be shown again.`);
}

async function list({ api, show }: Call<object>): Promise<void> {
  const tokens = await api.tokens.list();
  await show(tokens, () =>
    listing(tokens, "No tokens.", {
      ID: (token) => token.id,
      NAME: (token) => token.name,
      ROLE: (token) => token.role,
      GROUPS: (token) => token.groups?.join(", ") ?? "all",
      POOLS: (token) => token.pools?.join(", ") ?? (token.groups ? "its jobs'" : "all"),
      STATE: (token) => token.state,
      CREATED: (token) => time(token.createdAt),
      EXPIRES: (token) => time(token.expiresAt),
    }),
  );
}

async function revoke({ api, args: [text], show }: Call<object>): Promise<void> {
  const token = await api.tokens.revoke(text!);
  await show(token, () => `Revoked the token "${token.name}" (${token.id})`);
}

async function listSessions({ api, show }: Call<object>): Promise<void> {
  const sessions = await api.sessions.list();
  await show(sessions, () =>
    listing(sessions, "Nobody is signed in through single sign-on.", {
      ID: (session) => session.id,
      NAME: (session) => session.name,
      ROLE: (session) => session.role,
      GROUPS: (session) => session.groups?.join(", ") ?? "all",
      STARTED: (session) => time(session.createdAt),
      EXPIRES: (session) => time(session.expiresAt),
    }),
  );
}

async function endSessions({ api, args: [text], show }: Call<object>): Promise<void> {
  const ended = await api.sessions.end(text!);
  await show(ended, () => ended.map(({ id, name }) => `Ended the session of "${name}" (${id})`).join("\n"));
}

async function listAudit({ api, flags, show }: Call<AuditFlags>): Promise<void> {
  const { group, target, actor, operation, limit } = flags;
  const records = await readList(
    "changes",
    (page) => api.audit.list({ group, target, actor, operation, ...page }),
    limit,
  );
  await show(records, () =>
    listing(records, "No changes.", {
      TIME: (record) => time(record.at),
      ACTOR: (record) => record.actor,
      OPERATION: (record) => record.operation,
      GROUP: (record) => record.group,
      TARGET: (record) => record.target,
      DETAIL: (record) => brief(JSON.stringify(record.detail) ?? "", DETAIL_SHOWN),
    }),
  );
}

/** A command that can also work straight on the store, for when nobody can get in. */
function accessCommand(noun: Command, usage: string, description: string, examples: string[]): Command {
  const direct = storeFlags({ description: "work straight on this store, which needs no token" });
  return addFlags(
    apiCommand(noun, usage, description, examples),
    direct.map((option) => option.helpGroup("Connection:")),
  );
}

export function addAccessCommands(program: Command): void {
  const tokens = addNoun(program, "tokens", "make, list and revoke API tokens");
  accessCommand(tokens, "create", "make a token, and print its secret this once", [
    "carillon tokens create --store postgres://db/carillon",
    "carillon tokens create --name deploy --role operator --group billing --expires-in 90d",
  ])
    .option("--name <name>", "what the audit log calls its holder (default: its role, numbered if taken)")
    .option("--role <role>", "viewer, operator or admin (default: admin with --store, otherwise viewer)")
    .option("--group <group>", "limit it to this job group (may be repeated)", repeated)
    .option(
      "--pool <pool>",
      "with --group, a pool that it may use (may be repeated; default: those of its jobs)",
      repeated,
    )
    .option("--expires-in <duration>", "how long it lasts (default: for ever)")
    .action(withApi(create, viaStoreOrApi));
  accessCommand(tokens, "list", "list tokens", ["carillon tokens"]).action(withApi(list, viaStoreOrApi));
  accessCommand(tokens, "revoke <token>", "revoke a token, given by id or name", [
    "carillon tokens revoke deploy",
  ]).action(withApi(revoke, viaStoreOrApi));

  const sessions = addNoun(program, "sessions", "list and end the sessions of single sign-on");
  accessCommand(sessions, "list", "list who is signed in", ["carillon sessions"]).action(
    withApi(listSessions, viaStoreOrApi),
  );
  accessCommand(sessions, "end <session>", "end a session by its id, or all of one person's by their name", [
    "carillon sessions end ada@example.com",
  ]).action(withApi(endSessions, viaStoreOrApi));

  const audit = addNoun(program, "audit", "list who changed what");
  apiCommand(audit, "list", "list changes, latest first", ["carillon audit", "carillon audit list --target settle"])
    .addOption(groupFlag("only changes in this group"))
    .option("--target <name>", "only changes to this job (or GROUP/NAME), calendar, token, run or node")
    .option("--actor <name>", "only changes by this token or source")
    .option("--operation <name>", "only this kind, such as jobs.pause")
    .addOption(limitFlag(50))
    .action(withApi(listAudit));
}

/** Flags that several commands share, and how they become the library's options. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command, Option } from "commander";
import { CarillonError } from "../../model/errors.js";
import type { Logger, LoggerOptions } from "../../runtime/logger.js";
import { readText } from "../../runtime/variables.js";
import { wholeNumber } from "./command.js";
import { flag, setting } from "./environment.js";

export const DEFAULT_LISTEN = "127.0.0.1:7420";
/** Holds the store of `carillon dev`, and what it leaves for other commands. */
export const LOCAL_FOLDER = ".carillon";

/** No other command uses it unless told to, because `dev` deletes the jobs that its files no longer have. */
export const DEV_STORE = `sqlite:${LOCAL_FOLDER}/dev.db`;

export function makeLocalFolder(parent = "."): void {
  mkdirSync(join(parent, LOCAL_FOLDER), { recursive: true, mode: 0o700 });
  writeFileSync(join(parent, LOCAL_FOLDER, ".gitignore"), "*\n");
}

export interface StoreFlags {
  store?: string;
  cluster?: string;
  tablePrefix?: string;
}

export const STORES = "memory:, sqlite:PATH, postgres://… or mysql://…";

export const clusterFlag = (): Option =>
  setting("--cluster <name>", "keeps several clusters apart in one database and one ZooKeeper");

export function storeFlags({ shared = true, description = STORES } = {}): Option[] {
  return [
    flag("--store <url>", description, { shared, secret: true, neverEmpty: true }),
    clusterFlag(),
    setting("--table-prefix <prefix>", "what the store's table names start with (default: carillon_)"),
  ];
}

export const requireStoreFlag = (): Option =>
  setting("--require-store", "has no effect, as a store is always required");

/** There is no default: replicas that each fell back on a file of their own would each fire every job. */
export function storeOptions({ store, cluster, tablePrefix }: StoreFlags): StoreFlags {
  if (store !== undefined) return { store, cluster, tablePrefix };
  throw new CarillonError(
    "invalid",
    "No store is named. Set CARILLON_STORE or give --store: postgres://USER:PASSWORD@HOST/DATABASE or mysql://… " +
      `for schedulers on several hosts, or sqlite:${LOCAL_FOLDER}/carillon.db for one host.`,
  );
}

export const adminTokenFlag = (): Option =>
  setting("--admin-token <token>", "adds an admin's API token with this secret", { secret: true });

export interface LogFlags {
  logLevel: LoggerOptions["level"];
  logFormat?: LoggerOptions["format"];
}

export function logFlags(level: LogFlags["logLevel"] = "info"): Option[] {
  const levels: LogFlags["logLevel"][] = ["debug", "info", "warn", "error", "silent"];
  return [
    setting("--log-level <level>", "the least that is logged").choices(levels).default(level),
    setting("--log-format <format>", "text on a terminal and JSON elsewhere, if left out").choices(["text", "json"]),
  ];
}

export async function loggerFor({ logLevel, logFormat }: LogFlags): Promise<Logger> {
  return (await import("../../runtime/logger.js")).createLogger({ level: logLevel, format: logFormat });
}

export function taskFlags(): Option[] {
  return [
    setting("--concurrency <n>", "how many tasks run at once (default: 100)").argParser(wholeNumber),
    setting("--drain-timeout <duration>", "how long running tasks may go on after SIGTERM (default: 30s)"),
  ];
}

// A file may list its secrets one to a line.
export const secretFlag = (): Option =>
  setting("--secret <secret>", "joins schedulers and executors; of a list, proves the first and accepts any", {
    secret: true,
  }).argParser((text) => text.replaceAll("\n", ","));

export const caFlag = (): Option =>
  setting("--ca <file>", "the certificates of the authorities to trust when dialling over TLS");

export const readCa = (path: string | undefined): string | undefined => path && readText("--ca", path);

export interface LinkFlags {
  secret?: string;
  registry?: string;
  registryAuth?: string;
  listen?: string;
  advertise?: string;
  tlsCert?: string;
  tlsKey?: string;
  ca?: string;
}

export function tlsFlags({ shared }: { shared: boolean }): Option[] {
  return [
    flag("--tls-cert <file>", "the listener's certificate chain, as PEM", { shared }),
    flag("--tls-key <file>", "the certificate's private key, as PEM", { shared }),
  ];
}

/** A listener's variables are the scheduler's when `shared`, so that one environment file can serve both kinds of process. */
export function linkFlags({ shared }: { shared: boolean }): Option[] {
  return [
    secretFlag(),
    setting("--registry <url>", "zookeeper://host:port[,host:port][/chroot], in place of the built-in registry", {
      secret: true,
    }),
    setting("--registry-auth <user:password>", "ZooKeeper's digest credentials", { secret: true }),
    flag("--advertise <address>", "where others reach it, if not at the address that it listens on", { shared }),
    ...tlsFlags({ shared }),
    caFlag(),
    ...(shared ? [] : [clusterFlag()]),
  ];
}

type LinkOptions = Omit<LinkFlags, "tlsCert" | "tlsKey"> & { secret: string; tls?: { cert: string; key: string } };

export function linkOptions(flags: LinkFlags): LinkOptions {
  const { secret, registry, registryAuth, listen, advertise, tlsCert, tlsKey } = flags;
  if (secret === undefined) {
    throw new CarillonError(
      "invalid",
      "Schedulers and executors need a shared secret. Make one with `openssl rand -hex 32`, and give it to each as CARILLON_SECRET or CARILLON_SECRET_FILE. (`carillon dev` needs none.)",
    );
  }
  if (!tlsCert !== !tlsKey) throw new CarillonError("invalid", "--tls-cert and --tls-key go together");
  const tls = tlsCert ? { cert: readText("--tls-cert", tlsCert), key: readText("--tls-key", tlsKey!) } : undefined;
  return { secret, registry, registryAuth, listen, advertise, tls, ca: readCa(flags.ca) };
}

export function addFlags(command: Command, ...options: (Option | Option[])[]): Command {
  for (const option of options.flat()) command.addOption(option);
  return command;
}

import { CarillonError } from "../../model/errors.js";
import { isLegalNodeName } from "./paths.js";

export interface ServerAddress {
  host: string;
  port: number;
}

export interface Ensemble {
  servers: ServerAddress[];
  /** Empty, or a path without a trailing slash. */
  chroot: string;
  /** user:password */
  auth: string | undefined;
}

const URL_PARTS = /^zookeeper:\/\/(?:([^/]*)@)?([^/@]*)(\/[^@?#]*)?$/i;
const SERVER = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i;
const DEFAULT_PORT = 2181;

/** No part of the URL is quoted: when it is malformed, any part may be the password. */
function badUrl(fault: string): CarillonError {
  return new CarillonError("invalid", `The registry URL ${fault}. Write zookeeper://host:port[,host:port][/chroot]`);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw badUrl("has a % that starts no escape (a percent sign is %25)");
  }
}

function parseServer(text: string, index: number): ServerAddress {
  const [, ipv6, name, port = DEFAULT_PORT] = SERVER.exec(text.trim()) ?? [];
  const host = ipv6 ?? name;
  if (!host) throw badUrl(`has no valid host:port for server ${index + 1}`);
  if (Number(port) < 1 || Number(port) > 65535) throw badUrl(`has a port outside 1-65535 for server ${index + 1}`);
  return { host, port: Number(port) };
}

/** `auth`, if given, replaces the credentials in the URL. */
export function parseEnsemble(url: string, auth?: string): Ensemble {
  const parts = URL_PARTS.exec(url.trim());
  if (!parts) {
    const isZooKeeper = /^\s*zookeeper:\/\//i.test(url);
    throw badUrl(isZooKeeper ? "has a /, @, ? or # that needs percent-encoding" : "does not start with zookeeper://");
  }
  const [, userInfo, servers = "", path = ""] = parts;
  const names = path.split("/").filter(Boolean).map(decode);
  if (!names.every(isLegalNodeName)) throw badUrl("has a chroot that ZooKeeper does not allow");
  const credentials = auth ?? (userInfo === undefined ? undefined : decode(userInfo));
  if (credentials !== undefined && !/^[^:]+:./s.test(credentials)) {
    throw new CarillonError("invalid", "The registry's credentials must have the form user:password");
  }
  return {
    servers: servers.split(",").map(parseServer),
    chroot: names.map((name) => `/${name}`).join(""),
    auth: credentials,
  };
}

export function formatServer({ host, port }: ServerAddress): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/**
 * The parts of a database server's URL. `new URL` will not do, since psql also takes several hosts, and a user with no
 * host. The text may hold a password, so no message repeats it or an option's value.
 */
import { readFileSync } from "node:fs";
import { unescape } from "node:querystring";
import { CarillonError, messageOf } from "../../model/errors.js";

export interface ServerUrl {
  /** In lower case, without its colon. */
  scheme: string;
  /** Each of these is empty if it was left out. */
  user: string;
  password: string;
  hosts: { host: string; port: string }[];
  database: string;
  options: [name: string, value: string][];
  /** The URL without credentials or options, fit for logs. */
  label: string;
}

/** What to do about an option that Carillon does not know. Another program's URL, as for JDBC, has many. */
export type UnknownOptions = "refuse" | "ignore";

const PARTS = /^([a-z][a-z\d+.-]*):\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?([^@/?#]*)(\/[^@?#]*)?(?:\?([^#]*))?$/i;
const HOST = /^(?:\[([^\]]+)\]|([^:\s[\]]*))(?::(\d{0,5}))?$/;

export function splitUrl(text: string): ServerUrl | undefined {
  const [, scheme, user = "", password = "", authority = "", path = "", query = ""] = PARTS.exec(text) ?? [];
  const hosts = authority.split(",").map((each) => HOST.exec(each));
  if (!scheme || hosts.some((host) => !host || Number(host[3]) > 65_535)) return undefined;
  const options = query
    .split("&")
    .filter(Boolean)
    .map((pair): [string, string] => {
      const [name, ...value] = pair.split("=");
      return [unescape(name!), unescape(value.join("="))];
    });
  // An @ there ends a password that has an unescaped ? in it.
  if (
    options.some(([name]) => name.includes("@")) ||
    (!user && !path && authority.includes(":") && query.includes("@"))
  ) {
    return undefined;
  }
  return {
    scheme: scheme.toLowerCase(),
    user: unescape(user),
    password: unescape(password),
    hosts: hosts.map((host) => ({ host: unescape(host![1] ?? host![2]!), port: host![3] ?? "" })),
    database: unescape(path.slice(1)),
    options,
    label: `${scheme.toLowerCase()}://${authority}${path}`,
  };
}

export function badOption(name: string, fault: string): CarillonError {
  return new CarillonError("invalid", `the URL's option ${JSON.stringify(name)} ${fault}`);
}

/** What `choices` gives for an option's value, whatever its case, and whether it is spelled with `-` or `_`. */
export function choose<T>(name: string, value: string, choices: Record<string, T>): T {
  const plain = (text: string): string => text.toLowerCase().replaceAll("_", "-");
  const found = Object.entries(choices).find(([choice]) => plain(choice) === plain(value));
  if (!found) throw badOption(name, `must be one of ${Object.keys(choices).join(", ")}`);
  return found[1];
}

export function wholeNumber(name: string, value: string): number {
  if (!/^\d{1,9}$/.test(value)) throw badOption(name, "must be a whole number");
  return Number(value);
}

export function fileNamedBy(name: string, path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    // Node's message goes on to give the path, which may be a key that was pasted in its place.
    throw badOption(name, `must name a file that can be read (${messageOf(error).split(",")[0]})`);
  }
}

import { isIPv6 } from "node:net";
import { CarillonError } from "../model/errors.js";

/** Where a node or an executor can be dialled. */
export interface Address {
  secure: boolean;
  /** `host:port` and any path, spelled one way, so that two addresses can be compared. */
  name: string;
}

const SCHEME = /^[a-z][a-z\d+.-]*:\/\//i;

export function hostAndPort(host: string, port: number): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Reads `host:port` or an http(s) or ws(s) URL. `implied` supplies what a bare host leaves out. */
export function parseAddress(text: string, implied: { secure: boolean; port?: number } = { secure: false }): Address {
  const trimmed = isIPv6(text.trim()) ? `[${text.trim()}]` : text.trim();
  const bare = !SCHEME.test(trimmed);
  const url = URL.parse(bare ? `${implied.secure ? "https" : "http"}://${trimmed}` : trimmed);
  if (url && /^(http|ws)s?:$/.test(url.protocol) && !url.username && !url.password && !url.search) {
    const secure = url.protocol.endsWith("s:");
    const port = bare && !/:\d+(\/|$)/.test(trimmed) ? implied.port : Number(url.port || (secure ? 443 : 80));
    if (port) return { secure, name: `${url.hostname}:${port}${url.pathname.replace(/\/+$/, "")}` };
  }
  // What was mistaken for an address may hold a password.
  const shown = trimmed.slice(trimmed.lastIndexOf("@") + 1).split("?")[0]!;
  throw new CarillonError(
    "invalid",
    `${JSON.stringify(shown.slice(0, 200))} is not an address; expected HOST:PORT or a URL such as http://scheduler:7420, with no user name or query`,
  );
}

/** Reads lists of nodes' addresses, each separated by commas. Throws if one is malformed. */
export function parseSeeds(lists: string | string[]): string[] {
  const seeds = [lists].flat().flatMap((list) => list.split(",").map((seed) => seed.trim()));
  for (const seed of seeds) parseAddress(seed);
  return seeds;
}

export function urlOf({ secure, name }: Address): string {
  return `${secure ? "https" : "http"}://${name}`;
}

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { CarillonError, messageOf } from "../model/errors.js";
import { hostAndPort, parseAddress, urlOf } from "./address.js";
import { clearTimeout, setTimeout } from "./timers.js";

export interface ListenOptions {
  /** `HOST:PORT`, a bare port on loopback, or `:PORT` on every address, IPv4 and IPv6. Port 0 is any free one. */
  address: string;
  /** PEM text. */
  tls?: { cert: string; key: string };
  /** Where others reach it: a URL, `HOST:PORT`, or a host, which gets the bound port. */
  advertise?: string;
}

export interface Listener {
  server: http.Server;
  /** Reaches it from this host. */
  url: string;
  /** The URL that reaches it from other hosts. */
  advertised: string;
  /** Safe to repeat. */
  close(): Promise<void>;
}

const LOOPBACK = "127.0.0.1";
const WILDCARDS = new Set(["0.0.0.0", "::"]);
/** How long requests under way and links that are saying goodbye may delay closing. */
const CLOSE_GRACE = 500;

const BIND_FAILURES: Record<string, string> = {
  EADDRINUSE: "the port is already in use",
  EADDRNOTAVAIL: "this machine has no such address",
  EACCES: "this user may not use that port",
  ENOTFOUND: "the host name is unknown",
};

export async function listen({ address, tls, advertise }: ListenOptions): Promise<Listener> {
  const secure = tls !== undefined;
  const wanted = parseBind(address);
  if (advertise !== undefined) checkAdvertised(advertise);
  const server = createServer(tls);
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  try {
    await once(server.listen({ host: wanted.host || undefined, port: wanted.port }), "listening");
  } catch (error) {
    const cause = BIND_FAILURES[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new CarillonError("unavailable", `Cannot listen on ${hostAndPort(wanted.host, wanted.port)}: ${cause}`);
  }
  // A failed accept, as when file descriptors run out, costs one connection and must not end the process.
  server.on("error", () => {});

  const { address: bound, port } = server.address() as AddressInfo;
  const wildcard = WILDCARDS.has(bound);
  const urlAt = (where: string): string => urlOf(parseAddress(where, { secure, port }));
  const close = async (): Promise<void> => {
    const timer = setTimeout(() => sockets.forEach((socket) => socket.destroy()), CLOSE_GRACE);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(timer);
  };
  let closing: Promise<void> | undefined;
  return {
    server,
    url: urlAt(hostAndPort(wildcard ? LOOPBACK : bound, port)),
    advertised: urlAt(advertise ?? hostAndPort(wildcard ? outwardAddress(bound) : wanted.host, port)),
    close: () => (closing ??= close()),
  };
}

/** The host is empty for every address. */
function parseBind(address: string): { host: string; port: number } {
  const match = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(address.trim());
  if (match && Number(match[3]) <= 65_535) return { host: match[1] ?? match[2] ?? LOOPBACK, port: Number(match[3]) };
  throw new CarillonError(
    "invalid",
    `Cannot listen on ${JSON.stringify(address)}: expected a port up to 65535 or HOST:PORT, such as 0.0.0.0:7420`,
  );
}

function checkAdvertised(advertise: string): void {
  if (/^(0\.0\.0\.0|\[::\]):/.test(parseAddress(advertise, { secure: false, port: 1 }).name)) {
    throw new CarillonError("invalid", `Cannot advertise ${advertise}: name an address that other hosts can dial`);
  }
}

function createServer(tls: ListenOptions["tls"]): http.Server {
  try {
    return tls ? https.createServer({ cert: tls.cert, key: tls.key }) : http.createServer();
  } catch (error) {
    throw new CarillonError("invalid", `The TLS certificate and key must be a pair, as PEM text: ${messageOf(error)}`);
  }
}

/** The first address of this host that is neither loopback nor link-local, IPv4 for choice. */
function outwardAddress(wildcard: string): string {
  const outward = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ internal, address }) => !internal && !/^(169\.254\.|fe80:)/.test(address));
  const found = outward.find(({ family }) => family === "IPv4") ?? (wildcard === "::" ? outward[0] : undefined);
  return found?.address ?? LOOPBACK;
}

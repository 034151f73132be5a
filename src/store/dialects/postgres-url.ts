/** Reads a PostgreSQL URL as psql does. The driver takes one host only, and gives `sslmode` other meanings. */
import type { ConnectionOptions as TlsOptions, SecureVersion } from "node:tls";
import type { ClientConfig } from "pg";
import { CONNECT_TIMEOUT, KEEP_ALIVE_AFTER } from "./dialect.js";
import { badOption, choose, fileNamedBy, type ServerUrl, type UnknownOptions, wholeNumber } from "./server-url.js";

/** One way to connect. */
export interface Target extends ClientConfig {
  /** Sign in only by a method that proves the server to be the one at the other end of the TLS connection. */
  requireChannelBinding: boolean;
}

type Given = Record<string, string | undefined>;

const TIMEOUTS = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "query_timeout"] as const;

const HONOURED = [
  ..."host hostaddr port dbname user password options application_name connect_timeout keepalives_idle".split(" "),
  ..."ssl sslmode sslrootcert sslcert sslkey sslpassword sslcrl sslnegotiation channel_binding".split(" "),
  ..."ssl_min_protocol_version ssl_max_protocol_version".split(" "),
  ...TIMEOUTS,
];

/** Options that ask for what Carillon does anyway, or tune what makes no difference to it. Some do only at these values. */
const WITHOUT_EFFECT: Record<string, string[] | "any"> = {
  target_session_attrs: ["any", "read-write", "primary"],
  gssencmode: ["disable", "prefer"],
  schema: ["public"],
  client_encoding: "any",
  fallback_application_name: "any",
  keepalives: "any",
  keepalives_count: "any",
  keepalives_interval: "any",
  load_balance_hosts: "any",
  pgbouncer: "any",
  sslcompression: "any",
  sslsni: "any",
  tcp_user_timeout: "any",
  uselibpqcompat: "any",
};

const TLS_VERSIONS: Record<string, SecureVersion> = { "TLSv1.2": "TLSv1.2", "TLSv1.3": "TLSv1.3" };

/** With no host psql uses a socket, which is here on most Linux systems. */
const DEFAULT_HOSTS = ["/var/run/postgresql", "localhost"];

/** The URL's options over its other parts, and those over the environment. */
function gather(url: ServerUrl, unknown: UnknownOptions): Given {
  const { env } = process;
  const given: Given = {
    host: url.hosts.map(({ host }) => host).join() || env.PGHOST,
    port: url.hosts.some(({ port }) => port) ? url.hosts.map(({ port }) => port).join() : env.PGPORT,
    dbname: url.database,
    user: url.user,
    password: url.password,
    sslrootcert: env.PGSSLROOTCERT,
    sslcert: env.PGSSLCERT,
    sslkey: env.PGSSLKEY,
  };
  for (const [name, value] of url.options) {
    if (HONOURED.includes(name)) given[name] = value;
    else if (unknown === "ignore") continue;
    else if (!Object.hasOwn(WITHOUT_EFFECT, name)) {
      throw badOption(name, "is not one that Carillon takes; remove it, or see the manual's list");
    } else if (WITHOUT_EFFECT[name] !== "any" && !WITHOUT_EFFECT[name]!.includes(value)) {
      throw badOption(name, `can only be ${WITHOUT_EFFECT[name]!.join(" or ")}`);
    }
  }
  // `ssl` is the driver's and JDBC's.
  const modes = { true: "verify-full", 1: "verify-full", false: "disable", 0: "disable", "no-verify": "require" };
  given.sslmode ||= given.ssl ? choose("ssl", given.ssl, modes) : env.PGSSLMODE;
  return given;
}

/** What to try with each host, in order. False is plain text. */
function tlsAttempts(given: Given): (TlsOptions | false)[] {
  const { sslrootcert, sslcert, sslkey, sslcrl, ssl_min_protocol_version: min, ssl_max_protocol_version: max } = given;
  const mode = given.sslmode || (sslrootcert || sslcert ? "verify-full" : "prefer");
  if (mode === "disable") return [false];
  const checked: TlsOptions = {
    ...(sslrootcert && sslrootcert !== "system" && { ca: fileNamedBy("sslrootcert", sslrootcert) }),
    ...(sslcert && { cert: fileNamedBy("sslcert", sslcert) }),
    ...(sslkey && { key: fileNamedBy("sslkey", sslkey), passphrase: given.sslpassword }),
    ...(sslcrl && { crl: fileNamedBy("sslcrl", sslcrl) }),
    ...(min && { minVersion: choose("ssl_min_protocol_version", min, TLS_VERSIONS) }),
    ...(max && { maxVersion: choose("ssl_max_protocol_version", max, TLS_VERSIONS) }),
  };
  // Anyone can have a certificate from a public authority, so there the name is always checked.
  const anyName = checked.ca ? { ...checked, checkServerIdentity: () => undefined } : checked;
  const encrypted = sslrootcert ? anyName : { ...checked, rejectUnauthorized: false };
  const mayBePlain =
    sslrootcert !== "system" && given.sslnegotiation !== "direct" && given.channel_binding !== "require";
  return choose<(TlsOptions | false)[]>("sslmode", mode, {
    disable: [false],
    allow: mayBePlain ? [false, encrypted] : [encrypted],
    prefer: mayBePlain ? [encrypted, false] : [encrypted],
    require: [encrypted],
    "no-verify": [encrypted],
    "verify-ca": [anyName],
    "verify-full": [checked],
  });
}

function commonTo(given: Given): Target {
  const seconds = (name: string): number => wholeNumber(name, given[name] ?? "0") * 1000;
  const binding = choose("channel_binding", given.channel_binding ?? "disable", { disable: 0, prefer: 1, require: 2 });
  return {
    user: given.user,
    password: given.password,
    database: given.dbname,
    // Many programs write a space as a plus, and no setting needs one.
    options: given.options?.replaceAll("+", " "),
    application_name: given.application_name,
    fallback_application_name: "carillon",
    connectionTimeoutMillis: seconds("connect_timeout") || CONNECT_TIMEOUT,
    keepAlive: true,
    keepAliveInitialDelayMillis: seconds("keepalives_idle") || KEEP_ALIVE_AFTER,
    enableChannelBinding: binding > 0,
    requireChannelBinding: binding > 1,
    ...(given.sslnegotiation && {
      sslnegotiation: choose("sslnegotiation", given.sslnegotiation, {
        postgres: "postgres",
        direct: "direct",
      } as const),
    }),
    ...Object.fromEntries(
      TIMEOUTS.filter((name) => given[name]).map((name) => [name, wholeNumber(name, given[name]!)]),
    ),
  };
}

/** For each host in order, the ways to try. Certificates are read at each call, so that renewed ones are taken up. */
export function postgresTargets(url: ServerUrl, unknown: UnknownOptions = "refuse"): Target[][] {
  const given = gather(url, unknown);
  const common = commonTo(given);
  const attempts = tlsAttempts(given);
  const addresses = given.hostaddr?.split(",") ?? [];
  const names = (given.host || given.hostaddr)?.split(",") ?? DEFAULT_HOSTS;
  const ports = (given.port ?? "").split(",");
  if (ports.length > 1 && ports.length !== names.length)
    throw badOption("port", "must give one port, or one for each host");
  return names.map((name, i) => {
    const host = addresses[i] || name || "localhost";
    const port = wholeNumber("port", (ports[i] ?? ports[0]) || "5432");
    // A socket has no TLS, whatever the mode.
    if (host.startsWith("/")) return [{ ...common, host, port, ssl: false }];
    return attempts.map((tls) => ({
      ...common,
      host,
      port,
      ssl: tls && (host === name ? tls : { ...tls, servername: name }),
    }));
  });
}

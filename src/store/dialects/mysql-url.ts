/**
 * Reads a MySQL URL. Each client spells its options its own way, and the driver ignores those of the others, even a
 * demand for TLS. Here every option is honoured or refused.
 */
import { connect, isIP } from "node:net";
import type { ConnectionOptions, SslOptions } from "mysql2";
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { CONNECT_TIMEOUT, KEEP_ALIVE_AFTER } from "./dialect.js";
import { badOption, choose, fileNamedBy, type ServerUrl, type UnknownOptions, wholeNumber } from "./server-url.js";

// How much TLS is asked for. Each level includes the one before.
const OFF = 0;
const ENCRYPT = 1;
const CHECK_AUTHORITY = 2;
const CHECK_NAME = 3;

/** The options that only say how much TLS, and the level for each value. Null leaves it to other options. */
const LEVELS: Record<string, Record<string, number | null>> = {
  // MySQL's own client and JDBC driver, then psql's and MariaDB's spellings.
  sslmode: {
    DISABLED: OFF,
    REQUIRED: ENCRYPT,
    VERIFY_CA: CHECK_AUTHORITY,
    VERIFY_IDENTITY: CHECK_NAME,
    disable: OFF,
    require: ENCRYPT,
    trust: ENCRYPT,
    "verify-full": CHECK_NAME,
  },
  // Prisma.
  sslaccept: { strict: CHECK_NAME, accept_invalid_certs: ENCRYPT },
  // Go.
  tls: { true: CHECK_NAME, false: OFF, "skip-verify": ENCRYPT },
  // Older JDBC drivers.
  usessl: { true: ENCRYPT, false: OFF },
  requiressl: { true: ENCRYPT, false: null },
  verifyservercertificate: { true: CHECK_AUTHORITY, false: null },
};

const BOOLEAN = { true: true, false: false, 1: true, 0: false };

/** The driver's own `ssl` option. */
const sslObject = z
  .strictObject({
    ca: z.union([z.string(), z.array(z.string())]),
    cert: z.string(),
    key: z.string(),
    passphrase: z.string(),
    crl: z.string(),
    ciphers: z.string(),
    minVersion: z.string(),
    maxVersion: z.string(),
    rejectUnauthorized: z.boolean(),
    verifyIdentity: z.boolean(),
  })
  .partial();

interface Reading {
  options: ConnectionOptions;
  ssl: SslOptions;
  /** The level that each option asks for, by its name. */
  levels: Map<string, number>;
}

function readSsl({ ssl, levels }: Reading, name: string, value: string): void {
  if (!value.startsWith("{")) return void levels.set(name, choose(name, value, BOOLEAN) ? CHECK_NAME : OFF);
  try {
    Object.assign(ssl, sslObject.parse(JSON.parse(value)));
  } catch {
    throw badOption(
      name,
      `must be true, false or a JSON object with any of ${Object.keys(sslObject.shape).join(", ")}`,
    );
  }
  levels.set(name, ssl.verifyIdentity ? CHECK_NAME : ssl.rejectUnauthorized === false ? ENCRYPT : CHECK_AUTHORITY);
}

function readOption(reading: Reading, name: string, value: string, unknown: UnknownOptions): void {
  const { options, ssl, levels } = reading;
  const key = name.toLowerCase().replaceAll(/[-_]/g, "");
  if (Object.hasOwn(LEVELS, key)) {
    // It is JDBC's default, so there it says no more than leaving the option out.
    if (unknown === "ignore" && value.toUpperCase() === "PREFERRED") return;
    const level = choose(name, value, LEVELS[key]!);
    if (level !== null) levels.set(name, level);
    return;
  }
  switch (key) {
    case "ssl":
      return readSsl(reading, name, value);
    case "sslca":
    case "sslrootcert":
      ssl.ca = fileNamedBy(name, value);
      return void levels.set(name, CHECK_AUTHORITY);
    case "sslcert":
    case "sslkey":
      ssl[key === "sslcert" ? "cert" : "key"] = fileNamedBy(name, value);
      return void levels.set(name, ENCRYPT);
    case "user":
    case "password":
      options[key] ||= value;
      return;
    case "socket":
    case "socketpath":
      options.socketPath = value;
      return;
    case "allowpublickeyretrieval":
      options.allowPublicKeyRetrieval = choose(name, value, BOOLEAN);
      return;
    case "enablecleartextplugin":
      options.enableCleartextPlugin = choose(name, value, BOOLEAN);
      return;
    case "compress":
      options.compress = choose(name, value, BOOLEAN);
      return;
    case "connecttimeout":
      // It is in milliseconds as JDBC and the driver spell it, and otherwise in seconds.
      options.connectTimeout = wholeNumber(name, value) * (name === "connectTimeout" ? 1 : 1000) || CONNECT_TIMEOUT;
      return;
    case "charset":
      if (unknown === "refuse") choose(name, value, { utf8mb4: true, utf8: true });
      return;
    // Times are stored as numbers, so any zone holds.
    case "timezone":
      return;
    default:
      if (unknown === "refuse")
        throw badOption(name, "is not one that Carillon takes; remove it, or see the manual's list");
  }
}

function tlsOf({ ssl, levels }: Reading): SslOptions | undefined {
  const level = Math.max(OFF, ...levels.values());
  if (level === OFF) return undefined;
  const against = [...levels].find(([, each]) => each === OFF);
  if (against) throw badOption(against[0], "turns TLS off, and another option asks for it; remove one of them");
  // Prisma's `sslcert` is the authority, which must not pass for a client's certificate and leave the server unchecked.
  if (!ssl.cert !== !ssl.key) {
    throw badOption(
      "ssl-cert",
      "and ssl-key go together, for a client's certificate; the server's authority goes in ssl-ca",
    );
  }
  return { ...ssl, rejectUnauthorized: level >= CHECK_AUTHORITY, verifyIdentity: level >= CHECK_NAME };
}

/** The driver's options for a connection to this URL. */
export function mysqlOptions(url: ServerUrl, unknown: UnknownOptions = "refuse"): ConnectionOptions {
  if (url.hosts.length > 1) throw new CarillonError("invalid", "a MySQL URL takes one host: the primary, or a router");
  const host = url.hosts[0]!.host || "localhost";
  const port = Number(url.hosts[0]!.port || 3306);
  const { user, password, database } = url;
  const options: ConnectionOptions = {
    host,
    port,
    user,
    password,
    database,
    charset: "utf8mb4",
    connectTimeout: CONNECT_TIMEOUT,
    keepAliveInitialDelay: KEEP_ALIVE_AFTER,
  };
  const reading: Reading = { options, ssl: {}, levels: new Map() };
  for (const [name, value] of url.options) readOption(reading, name, value, unknown);
  const ssl = tlsOf(reading);
  if (!ssl) return options;
  if (isIP(host) && !options.socketPath) {
    // The driver tells TLS the host only if it is a name. Node then looks for it on the socket, or checks "localhost".
    const socket = { host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_AFTER };
    options.stream = () => Object.assign(connect(socket), { _host: host });
  }
  return { ...options, ssl };
}

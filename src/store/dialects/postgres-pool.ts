/** Connections to PostgreSQL: finding which of a URL's hosts, with or without TLS, will have us, and pooling them. */
import pg from "pg";
import { messageOf } from "../../model/errors.js";
import { hostAndPort } from "../../runtime/address.js";
import { CONNECT_TIMEOUT, type Pool, type PoolOptions } from "./dialect.js";
import { Pipeline } from "./postgres-pipeline.js";
import type { Target } from "./postgres-url.js";

class Client extends pg.Client {
  constructor(target: Target) {
    super(target);
    // A broken connection fails the statement that uses it next; unheard, this event would end the process.
    this.on("error", () => {});
    if (target.requireChannelBinding) this.requireChannelBinding();
  }

  /** The driver binds if it can, but goes on if it cannot. These listeners run before its own can send the password. */
  private requireChannelBinding(): void {
    const { connection } = this;
    const refuse = (): void => {
      const error = new Error("channel_binding=require, but the server did not offer it; it needs TLS and SCRAM");
      connection.stream.destroy();
      connection.emit("error", error);
    };
    let proved = false;
    connection.on("authenticationCleartextPassword", refuse).on("authenticationMD5Password", refuse);
    connection.on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) => {
      if (!mechanisms.includes("SCRAM-SHA-256-PLUS")) refuse();
    });
    connection.on("authenticationSASLFinal", () => (proved = true));
    connection.on("authenticationOk", () => proved || refuse());
  }
}

async function requirePrimary(client: pg.ClientBase): Promise<void> {
  const query = { text: "SHOW transaction_read_only", query_timeout: CONNECT_TIMEOUT };
  const { rows } = await client.query<{ transaction_read_only: string }>(query);
  if (rows[0]!.transaction_read_only === "on") throw new Error("the server takes no writes");
}

const NO_TLS = "The server does not support SSL connections";

/** Whether only the use of TLS, or the lack of it, may be at fault. 28000 is a refusal by pg_hba.conf. */
function isAboutTls(error: unknown): boolean {
  return /^(28000|EPROTO|ERR_SSL_)/.test((error as { code?: string }).code ?? "") || messageOf(error) === NO_TLS;
}

/** Connects by the first of the targets that works and passes `check`. */
export async function connectToFirst(
  hosts: Target[][],
  check?: (client: pg.ClientBase) => Promise<void>,
): Promise<{ client: pg.Client; target: Target }> {
  const failures: string[] = [];
  for (const targets of hosts) {
    const reasons = new Set<string>();
    for (const target of targets) {
      const client = new Client(target);
      try {
        await client.connect();
        await check?.(client);
        return { client, target };
      } catch (error) {
        client.connection.stream.destroy();
        reasons.add(messageOf(error));
        if (!isAboutTls(error)) break;
      }
    }
    // That a server has no TLS is no reason, where plain text was tried too.
    if (reasons.size > 1) reasons.delete(NO_TLS);
    const { host, port } = targets[0]!;
    failures.push((hosts.length > 1 ? `${hostAndPort(host!, port!)}: ` : "") + [...reasons].join(", and "));
  }
  throw new Error(failures.join("; "));
}

/** Remembers the target that works, for all of a store's pools, until a connection to it fails. */
export class Router {
  /** New connections go here. */
  target: Target;
  /** Of several hosts, only the primary will do. */
  readonly check: typeof requirePrimary | undefined;
  private finding: Promise<void> | undefined;

  constructor(private readonly targets: () => Target[][]) {
    const hosts = targets();
    this.target = hosts[0]![0]!;
    this.check = hosts.length > 1 ? requirePrimary : undefined;
  }

  async find(): Promise<void> {
    try {
      await (this.finding ??= this.search());
    } catch (error) {
      this.forget();
      throw error;
    }
  }

  forget(): void {
    this.finding = undefined;
  }

  private async search(): Promise<void> {
    const hosts = this.targets();
    if (hosts.flat().length === 1) return void (this.target = hosts[0]![0]!);
    const { client, target } = await connectToFirst(hosts, this.check);
    this.target = target;
    void client.end();
  }
}

export function createPool(router: Router, { size, letsProcessExit, onNotification }: PoolOptions): Pool {
  const pool = new pg.Pool({
    Client: class extends Client {
      constructor() {
        super(router.target);
        this.on("notification", ({ payload }) => onNotification?.(payload ?? ""));
      }
    },
    // oxlint-disable-next-line typescript/no-misused-promises -- The pool awaits it, though its type says void.
    onConnect: router.check,
    max: size,
    min: 1,
    allowExitOnIdle: letsProcessExit,
    connectionTimeoutMillis: router.target.connectionTimeoutMillis,
  });
  pool.on("error", () => {});
  const pipelines = new WeakMap<pg.ClientBase, Pipeline>();
  return {
    async connect() {
      // The search takes a connection of its own, which a full server may refuse, so it waits until one is needed.
      if (pool.idleCount === 0 && pool.totalCount < size) await router.find();
      const client = await pool.connect().catch((error: unknown) => {
        router.forget();
        throw error;
      });
      const release = (broken: boolean): void => {
        // Otherwise the driver would wait for the answers that it is still owed.
        if (broken) client.connection.stream.destroy();
        client.release(broken);
      };
      const pipeline = pipelines.get(client) ?? new Pipeline(client);
      pipelines.set(client, pipeline);
      return { run: (statement) => pipeline.run(statement), id: pipeline.id, release };
    },
    close: () => pool.end(),
  };
}

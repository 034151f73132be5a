import { join } from "node:path";
import { tempDir } from "../../tests/support/process.js";
import { type DatabaseServer, query, startMariaDb, startPostgres } from "../../tests/support/servers/index.js";
import type { StoreName } from "./options.js";
import type { Roles } from "./usage.js";

/** Only memory and the log's size differ from the defaults, under which commits are durable. */
const SERVERS = {
  postgres: () => startPostgres({ settings: { shared_buffers: "1GB", max_wal_size: "8GB" } }),
  mariadb: () => startMariaDb({ settings: { "innodb-buffer-pool-size": "1G", "innodb-log-file-size": "1G" } }),
};

const started = new Map<StoreName, DatabaseServer>();

export interface Store {
  url: string;
  roles: Roles;
  /** Does now the upkeep that loading has made due, so that it falls in nobody's timed part. `cold` leaves the tables as they are. */
  tidy(cold?: boolean): Promise<void>;
  drop(): Promise<void>;
}

/** An empty database. All contenders get theirs from one server. */
export async function newStore(name: StoreName): Promise<Store> {
  const nothing = async (): Promise<void> => {};
  if (name === "memory" || name === "sqlite") {
    const url = name === "memory" ? "memory:" : `sqlite:${join(tempDir(), "carillon.db")}`;
    return { url, roles: {}, tidy: nothing, drop: nothing };
  }
  const server = started.get(name) ?? (await SERVERS[name]());
  started.set(name, server);
  const url = await server.createDatabase();
  const isPostgres = name === "postgres";
  return {
    url,
    roles: { database: [server.pid] },
    async tidy(cold) {
      if (!isPostgres) return;
      if (!cold) await query(url, "VACUUM ANALYZE");
      await query(url, "CHECKPOINT");
    },
    async drop() {
      await query(server.url, `DROP DATABASE ${new URL(url).pathname.slice(1)} ${isPostgres ? "(FORCE)" : ""}`);
    },
  };
}

export async function stopServers(): Promise<void> {
  await Promise.all([...started.values()].map((server) => server.stop()));
}

export async function selectNumber(url: string, statement: string): Promise<number> {
  return Number(Object.values((await query(url, statement))[0]!)[0]);
}

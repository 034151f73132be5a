import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { TestProcess } from "../support/process.js";
import { programPath } from "../support/programs.js";
import { query, type Server, withPort } from "../support/servers/index.js";
import { runToSuccess, startServer, unprivilegedHome } from "../support/servers/server.js";

/** A synchronous replica of a PostgreSQL server: it has every commit that the primary acknowledges from now on. */
export async function startReplica(primary: Server): Promise<Server> {
  const postgres = realpathSync(programPath("postgres"));
  const home = { ...unprivilegedHome(), env: { LC_ALL: "C" } };
  const copy = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", `--dbname=${primary.url}`];
  await runToSuccess(join(dirname(postgres), "pg_basebackup"), copy, home);
  const flags = ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--max_connections=300"];
  const replica = await startServer({
    folder: home.cwd,
    launch: (port) =>
      new TestProcess(postgres, ["-D", "data", `--port=${port}`, ...flags], { ...home, orphanSignal: "SIGQUIT" }),
    url: (port) => withPort(primary.url, port),
    readyLine: /ready to accept read-only connections/,
    verify: (port) => query(withPort(primary.url, port), "SELECT 1"),
    shutDownSignal: "SIGINT",
    discardSignal: "SIGQUIT",
  });
  await query(primary.url, "ALTER SYSTEM SET synchronous_standby_names = '*'");
  await query(primary.url, "SELECT pg_reload_conf()");
  while ((await query(primary.url, "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'")).length === 0);
  return replica;
}

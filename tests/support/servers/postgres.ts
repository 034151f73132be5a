import { realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { TestProcess } from "../process.js";
import { programPath } from "../programs.js";
import { type DatabaseServer, runToSuccess, type Settings, startServer, unprivilegedHome } from "./server.js";
import { newPassword, query, withDatabases, withPort } from "./sql.js";

/** `settings` are those of postgresql.conf. The URL signs in as a superuser. */
export async function startPostgres({ settings }: { settings?: Settings } = {}): Promise<DatabaseServer> {
  const postgres = realpathSync(programPath("postgres"));
  const home = { ...unprivilegedHome(), env: { LC_ALL: "C" } };
  const password = newPassword();
  writeFileSync(join(home.cwd, "password"), password);
  const account = ["--username=carillon", "--pwfile=password", "--auth=scram-sha-256"];
  await runToSuccess(
    join(dirname(postgres), "initdb"),
    ["--pgdata=data", "--encoding=UTF8", "--locale=C", "--no-sync", ...account],
    home,
  );
  const all = { listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 300, ...settings };
  const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const url = (port: number): string => `postgres://carillon:${password}@127.0.0.1:${port}/postgres`;
  // SIGKILL would leak its shared memory.
  const discardSignal = "SIGQUIT";
  const server = await startServer({
    folder: home.cwd,
    launch: (port) =>
      new TestProcess(postgres, ["-D", "data", `--port=${port}`, ...flags], { ...home, orphanSignal: discardSignal }),
    url,
    readyLine: /ready to accept connections/,
    verify: (port) => query(url(port), "SELECT 1"),
    shutDownSignal: "SIGINT",
    discardSignal,
  });
  return withDatabases(server);
}

/** PgBouncer in transaction mode, in front of every database of `postgres`. */
export async function startPgBouncer(
  postgres: DatabaseServer,
  { settings }: { settings?: Settings } = {},
): Promise<DatabaseServer> {
  const home = unprivilegedHome();
  const { username, password } = new URL(postgres.url);
  writeFileSync(join(home.cwd, "users"), `"${username}" "${password}"\n`);
  const server = await startServer({
    folder: home.cwd,
    launch(port) {
      const all = {
        listen_addr: "127.0.0.1",
        listen_port: port,
        unix_socket_dir: "",
        pool_mode: "transaction",
        auth_type: "scram-sha-256",
        auth_file: "users",
        ...settings,
      };
      const lines = ["[databases]", `* = host=127.0.0.1 port=${postgres.port}`, "[pgbouncer]"];
      lines.push(...Object.entries(all).map(([name, value]) => `${name} = ${value}`));
      writeFileSync(join(home.cwd, "pgbouncer.ini"), `${lines.join("\n")}\n`);
      return new TestProcess(programPath("pgbouncer"), ["pgbouncer.ini"], home);
    },
    url: (port) => withPort(postgres.url, port),
    readyLine: /process up/,
    verify: (port) => query(withPort(postgres.url, port), "SELECT 1"),
    // Other signals wait for clients, and which ones do differs between versions.
    shutDownSignal: "SIGKILL",
    discardSignal: "SIGKILL",
  });
  return Object.assign(server, { createDatabase: async () => withPort(await postgres.createDatabase(), server.port) });
}

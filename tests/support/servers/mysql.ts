import { existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempDir, TestProcess } from "../process.js";
import { programPath } from "../programs.js";
import { type DatabaseServer, IS_ROOT, runToSuccess, type Settings, startServer } from "./server.js";
import { newPassword, query, withDatabases } from "./sql.js";

/** `settings` are server options without their dashes. The URL signs in with every privilege. */
export function startMariaDb({ settings }: { settings?: Settings } = {}): Promise<DatabaseServer> {
  const mariadbd = programPath("mariadb");
  const debianInstaller = "/usr/bin/mariadb-install-db";
  const installer = existsSync(debianInstaller) ? debianInstaller : join(dirname(mariadbd), "mariadb-install-db");
  return start(mariadbd, "", { ...settings }, (flags) => runToSuccess(installer, [...flags, "--skip-test-db"]));
}

/** The MySQL 8 whose mysqld CARILLON_TEST_MYSQLD names. */
export function startMySql({ settings }: { settings?: Settings } = {}): Promise<DatabaseServer> {
  const mysqld = programPath("mysql");
  // Without TLS, the first sign-in to MySQL needs the server's public key. On loopback it is safe to ask for.
  return start(mysqld, "?allowPublicKeyRetrieval=true", { mysqlx: "OFF", ...settings }, (flags) =>
    runToSuccess(mysqld, [...flags, "--initialize-insecure"]),
  );
}

async function start(
  program: string,
  urlQuery: string,
  settings: Settings,
  initialise: (flags: string[]) => Promise<void>,
): Promise<DatabaseServer> {
  const folder = tempDir();
  // A starting server deletes the temporary tables that it finds in tmpdir, even another server's.
  const common = ["--no-defaults", `--datadir=${folder}/data`, `--tmpdir=${folder}`, "--skip-name-resolve"];
  if (IS_ROOT) common.push("--user=root");
  await initialise(common);
  const password = newPassword();
  const statements = [
    `CREATE USER IF NOT EXISTS carillon IDENTIFIED BY '${password}';`,
    "GRANT ALL ON *.* TO carillon WITH GRANT OPTION;",
    "CREATE DATABASE IF NOT EXISTS carillon;",
  ];
  writeFileSync(join(folder, "init.sql"), `${statements.join("\n")}\n`);
  const all = {
    "bind-address": "127.0.0.1",
    socket: join(folder, "socket"),
    "init-file": join(folder, "init.sql"),
    "max-connections": 300,
    ...settings,
  };
  const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const url = (port: number): string => `mysql://carillon:${password}@127.0.0.1:${port}/carillon${urlQuery}`;
  const server = await startServer({
    folder,
    launch: (port) => new TestProcess(program, [...common, `--port=${port}`, ...flags]),
    url,
    readyLine: /: ready for connections/,
    verify: (port) => query(url(port), "SELECT 1"),
    shutDownSignal: "SIGTERM",
    discardSignal: "SIGKILL",
  });
  return withDatabases(server);
}

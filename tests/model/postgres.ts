/** A PostgreSQL server for the long form, which opens some 25 connections for each scenario. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startPostgres } from "../support/servers/postgres.js";
import { unprivilegedHome } from "../support/servers/server.js";

/** Neither durability nor signing in is under test. No other user can enter the folder that holds its socket. */
export async function startCheapPostgres(): Promise<{ url: string; stop(): Promise<void> }> {
  const folder = unprivilegedHome().cwd;
  const rules = join(folder, "pg_hba.conf");
  writeFileSync(rules, "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n");
  const server = await startPostgres({
    settings: {
      fsync: "off",
      synchronous_commit: "off",
      full_page_writes: "off",
      jit: "off",
      hba_file: rules,
      unix_socket_directories: folder,
    },
  });
  const { username, pathname } = new URL(server.url);
  const url = `postgres://${username}@${encodeURIComponent(folder)}:${server.port}${pathname}`;
  return { url, stop: () => server.stop() };
}

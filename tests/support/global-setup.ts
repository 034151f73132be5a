import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestProject } from "vitest/node";
import type { DatabaseServer } from "./servers/index.js";

export type DatabaseKind = "postgres" | "mariadb" | "mysql";

declare module "vitest" {
  export interface ProvidedContext {
    /** A POST to this URL followed by a DatabaseKind answers with the URL of a new database. See also `provide`. */
    setupUrl: string;
  }
}

const STARTERS = { postgres: "startPostgres", mariadb: "startMariaDb", mysql: "startMySql" } as const;

/** These servers are never crashed, and would otherwise spend most of their time on making new stores durable. */
const SETTINGS = {
  postgres: { fsync: "off", full_page_writes: "off" },
  mariadb: {
    "innodb-flush-log-at-trx-commit": 0,
    "innodb-file-per-table": 0,
    "innodb-doublewrite": 0,
    "debug-no-sync": 1,
  },
  mysql: { "innodb-flush-log-at-trx-commit": 0, "sync-binlog": 0 },
};

/** One server of each kind serves the whole run. It starts when a test first asks for a database on it. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const servers: Partial<Record<DatabaseKind, Promise<DatabaseServer>>> = {};
  const createDatabase = async (kind: DatabaseKind): Promise<string> => {
    servers[kind] ??= import("./servers/index.js").then((starters) =>
      starters[STARTERS[kind]]({ settings: SETTINGS[kind] }),
    );
    return (await servers[kind]).createDatabase();
  };
  let applications: Promise<string> | undefined;
  /** "applications" installs the test applications, once, and gives the path of the packed product. */
  const provide = (what: string): Promise<string> =>
    what === "applications"
      ? (applications ??= import("../applications/install.js").then((kit) => kit.installApplications()))
      : createDatabase(what as DatabaseKind);
  const prefix = `/${crypto.randomUUID()}/`;
  const source = createServer((request, response) => {
    response.setHeader("connection", "close");
    if (!request.url?.startsWith(prefix)) return void response.writeHead(404).end();
    provide(request.url.slice(prefix.length)).then(
      (url) => response.end(url),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  await once(source.listen(0, "127.0.0.1"), "listening");
  project.provide("setupUrl", `http://127.0.0.1:${(source.address() as AddressInfo).port}${prefix}`);
  return async () => {
    source.close();
    await Promise.allSettled(Object.values(servers).map(async (server) => (await server).stop()));
  };
}

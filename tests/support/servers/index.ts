// Throwaway real servers. Scripts use them too, so nothing here imports vitest.
export { startMariaDb, startMySql } from "./mysql.js";
export { startNginx } from "./nginx.js";
export { startPgBouncer, startPostgres } from "./postgres.js";
export type { DatabaseServer, Server, Settings } from "./server.js";
export { query, withPort } from "./sql.js";
export { startZooKeeper, type ZooKeeperServer } from "./zookeeper.js";

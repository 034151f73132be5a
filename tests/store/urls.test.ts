import { chmodSync, chownSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sql from "sql-template-tag";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { inSnapshot, parseAddress } from "../../src/importing/connection.js";
import { postgresTargets } from "../../src/store/dialects/postgres-url.js";
import { splitUrl } from "../../src/store/dialects/server-url.js";
import { settings } from "../../src/store/tables.js";
import { startReplica } from "../cluster/replica.js";
import { makeCertificate } from "../support/certificate.js";
import { freePort } from "../support/process.js";
import { type DatabaseServer, query, startMariaDb, startMySql, startPostgres } from "../support/servers/index.js";
import { unprivilegedHome } from "../support/servers/server.js";
import { describeEachStore } from "../support/stores.js";
import { open } from "./kit.js";

/** Writes NAME.pem and NAME.key where a server may read them. */
function writeCertificate(folder: string, name: string, subject?: string) {
  const { cert, key } = makeCertificate(subject);
  const paths = { cert: join(folder, `${name}.pem`), key: join(folder, `${name}.key`) };
  writeFileSync(paths.cert, cert);
  writeFileSync(paths.key, key);
  chownSync(paths.key, statSync(folder).uid, statSync(folder).gid);
  chmodSync(paths.key, 0o600);
  return paths;
}

/** "tls", "plain", or why the store would not open. */
async function outcomeOf(url: string): Promise<string> {
  const store = await open(url).catch((error: Error) => error);
  if (store instanceof Error) return store.message;
  const row = await store.db.one<any>(
    url.startsWith("mysql")
      ? sql`SHOW SESSION STATUS LIKE 'Ssl_cipher'`
      : sql`SELECT cipher AS "Value" FROM pg_stat_ssl WHERE pid = pg_backend_pid()`,
  );
  return row.Value ? "tls" : "plain";
}

const UNTRUSTED = /self.signed certificate/;
const WRONG_NAME = /does not match certificate's altnames/;

describe("a store's URL", () => {
  it.each([
    ["mysql", "ssl-mod=REQUIRED", /option "ssl-mod" is not one that Carillon takes/],
    ["mysql", "ssl-mode=PREFERRED", /option "ssl-mode" must be one of DISABLED, REQUIRED/],
    ["mysql", 'ssl={"verifyidentity":true}', /option "ssl" must be true, false or a JSON object/],
    ["mysql", "useSSL=false&sslaccept=strict", /option "useSSL" turns TLS off/],
    ["mysql", "sslcert=package.json&sslaccept=strict", /the server's authority goes in ssl-ca/],
    ["mysql", "ssl-ca=hunter2", /option "ssl-ca" must name a file that can be read \(ENOENT/],
    ["mysql", "charset=latin1", /option "charset" must be one of utf8mb4/],
    ["mysql", "multipleStatements=true", /is not one that Carillon takes/],
    ["postgres", "ssl-mode=require", /option "ssl-mode" is not one that Carillon takes/],
    ["postgres", "sslmode=hunter2", /option "sslmode" must be one of disable, allow/],
    ["postgres", "target_session_attrs=standby", /can only be any or read-write or primary/],
    ["postgres", "gssencmode=require", /can only be disable or prefer/],
    ["postgres", "port=1,2", /one port, or one for each host/],
  ])("is refused for %s with %s", async (scheme, options, message) => {
    const error = await open(`${scheme}://user:hunter2@127.0.0.1:${await freePort()}/db?${options}`).catch((e) => e);
    expect(error).toMatchObject({ code: "invalid", message: expect.stringMatching(message) });
    expect(error.message).not.toContain("hunter2");
  });

  it.each([
    ["postgresql://u@h:p%40s+s@[::1]:5433,b/my%20db", ["u@h p@s+s ::1 5433 my db", "u@h p@s+s b 5432 my db"]],
    ["postgres://u:100%@%2Frun%2Fpg/d", ["u 100% /run/pg 5432 d"]],
    ["postgres://?host=a,b&port=7&user=u@h&password=a+b=&dbname=d", ["u@h a+b= a 7 d", "u@h a+b= b 7 d"]],
    ["postgres://u:p@/d", ["u p /var/run/postgresql 5432 d", "u p localhost 5432 d"]],
  ])("%s is read as psql reads it", (text, expected) => {
    for (const name of ["PGHOST", "PGPORT"]) vi.stubEnv(name, "");
    onTestFinished(() => void vi.unstubAllEnvs());
    const firsts = postgresTargets(splitUrl(text)!).map(([first]) => first!);
    expect(firsts.map((to) => [to.user, to.password, to.host, to.port, to.database].join(" "))).toEqual(expected);
  });
});

describeEachStore(
  "a URL's options",
  (store) => {
    let server: DatabaseServer;
    let folder: string;
    let own: { cert: string; key: string };
    let other: string;
    beforeAll(async () => {
      folder = unprivilegedHome().cwd;
      own = writeCertificate(folder, "own");
      other = writeCertificate(folder, "other").cert;
      const tls = { ssl: "on", ssl_cert_file: own.cert, ssl_key_file: own.key };
      server = await startPostgres({ settings: { ...tls, unix_socket_directories: folder } });
    });
    afterAll(() => server.stop());

    it("give the TLS that psql would have", async () => {
      const misnamed = "host=other.invalid&hostaddr=127.0.0.1";
      for (const [options, outcome] of [
        ["", /^tls/],
        ["sslmode=disable", /^plain/],
        ["sslmode=allow", /^plain/],
        ["sslmode=require", /^tls/],
        ["sslmode=require&channel_binding=require", /^tls/],
        ["sslmode=disable&channel_binding=require", /the server did not offer it/],
        [`sslmode=require&sslrootcert=${other}`, UNTRUSTED],
        [`sslmode=prefer&sslrootcert=${other}`, UNTRUSTED],
        [`sslmode=verify-ca&sslrootcert=${own.cert}&${misnamed}`, /^tls/],
        [`sslmode=verify-full&sslrootcert=${own.cert}&${misnamed}`, WRONG_NAME],
        [`sslmode=verify-full&sslrootcert=${own.cert}`, /^tls/],
        ["sslmode=verify-full", UNTRUSTED],
        ["sslrootcert=system", UNTRUSTED],
      ] as const) {
        expect(await outcomeOf(`${server.url}?${options}`), options).toMatch(outcome);
      }
    });

    it("use plain text with a server that has no TLS only if they allow it", async () => {
      const url = await store.freshUrl();
      expect(await outcomeOf(url)).toBe("plain");
      expect(await outcomeOf(`${url}?sslmode=require`)).toMatch(/does not support SSL/);
      vi.stubEnv("PGSSLMODE", "require");
      onTestFinished(() => void vi.unstubAllEnvs());
      expect(await outcomeOf(url)).toMatch(/does not support SSL/);
    });

    it("reach a socket, and a schema", async () => {
      await query(server.url, "CREATE SCHEMA jobs");
      const options = `host=${folder}&port=${server.port}&sslmode=require&options=-c%20search_path%3Djobs`;
      const { db } = await open(`postgres://carillon:${new URL(server.url).password}@/postgres?${options}`);
      const where = await db.one(sql`SELECT inet_server_addr() AS address, current_schema AS schema`);
      expect(where).toEqual({ address: null, schema: "jobs" });
    });

    it("find the primary among several hosts, and follow a failover", async () => {
      const url = await server.createDatabase();
      await open(url);
      const replica = await startReplica(server);
      onTestFinished(() => replica.stop());
      const hosts = [await freePort(), replica.port, server.port].map((port) => `127.0.0.1:${port}`).join();
      const { db } = await open(url.replace(/127.0.0.1:\d+/, hosts));
      const write = (name: string) =>
        db.insert(settings, [{ name, amount: 1, content: null }]).then(
          () => db.one(sql`SELECT inet_server_port() AS port`),
          (error: Error) => error.message,
        );
      expect(await write("before")).toEqual({ port: server.port });
      await server.crash();
      await expect.poll(() => write("during")).toMatch(`127.0.0.1:${replica.port}: the server takes no writes`);
      await query(replica.url, "SELECT pg_promote()");
      expect(await write("after")).toEqual({ port: replica.port });
    });
  },
  { kinds: ["postgres"] },
);

describeEachStore(
  "a URL's options",
  (store) => {
    let server: DatabaseServer;
    let folder: string;
    let own: { cert: string; key: string };
    let client: { cert: string; key: string };
    const withOptions = (options: string, url = server.url) => `${url}${url.includes("?") ? "&" : "?"}${options}`;
    beforeAll(async () => {
      folder = unprivilegedHome().cwd;
      own = writeCertificate(folder, "own");
      client = writeCertificate(folder, "client");
      const tls = { "ssl-cert": own.cert, "ssl-key": own.key, "ssl-ca": client.cert };
      server = await (store.kind === "mysql" ? startMySql : startMariaDb)({ settings: tls });
    });
    afterAll(() => server.stop());

    it("give the TLS that they ask for, however it is spelled", async () => {
      const json = encodeURIComponent(JSON.stringify({ verifyIdentity: true, ca: readFileSync(own.cert, "utf8") }));
      for (const [options, outcome] of [
        ["charset=utf8mb4", /^plain/],
        ["ssl-mode=DISABLED", /^plain/],
        [`socket=${(await query(server.url, "SELECT @@socket AS path"))[0]!.path}`, /^plain/],
        ["ssl-mode=REQUIRED", /^tls/],
        ["useSSL=true", /^tls/],
        ["sslaccept=accept_invalid_certs", /^tls/],
        ["sslmode=verify-full", UNTRUSTED],
        ["sslaccept=strict", UNTRUSTED],
        ["ssl=true", UNTRUSTED],
        ["ssl={}", UNTRUSTED],
        [`ssl-mode=REQUIRED&ssl-ca=${client.cert}`, UNTRUSTED],
        [`ssl-mode=VERIFY_IDENTITY&ssl-ca=${own.cert}`, /^tls/],
        [`ssl=${json}`, /^tls/],
      ] as const) {
        expect(await outcomeOf(withOptions(options)), options).toMatch(outcome);
      }
    });

    it("present a client's certificate", async () => {
      const url = Object.assign(new URL(server.url), { username: "certified" });
      await query(server.url, `CREATE USER certified IDENTIFIED BY '${url.password}' REQUIRE X509`);
      await query(server.url, "GRANT ALL ON carillon.* TO certified");
      expect(await outcomeOf(withOptions("ssl-mode=REQUIRED", url.href))).toMatch(/Access denied/);
      expect(await outcomeOf(withOptions(`ssl-cert=${client.cert}&ssl-key=${client.key}`, url.href))).toBe("tls");
    });

    it("hold for the Quartz importer, which passes over JDBC's other options", async () => {
      const address = parseAddress(`jdbc:${withOptions("characterEncoding=UTF-8&sslMode=REQUIRED")}`, "the test");
      const [cipher] = await inSnapshot(address, (db) => db.query("SHOW SESSION STATUS LIKE 'Ssl_cipher'"));
      expect(cipher!.value).not.toBe("");
    });

    it("do not take a certificate for localhost from a server named by its address", async () => {
      writeCertificate(folder, "own", "DNS:localhost");
      await query(server.url, store.kind === "mysql" ? "ALTER INSTANCE RELOAD TLS" : "FLUSH SSL");
      expect(await outcomeOf(withOptions(`ssl-mode=VERIFY_IDENTITY&ssl-ca=${own.cert}`))).toMatch(WRONG_NAME);
      expect(await outcomeOf(withOptions(`ssl-mode=VERIFY_CA&ssl-ca=${own.cert}`))).toBe("tls");
    });

    if (store.kind === "mysql") return;

    it("never fall back to plain text with a server that has no TLS", async () => {
      const url = await store.freshUrl();
      // From 11.4, MariaDB makes itself a certificate.
      const [have] = await query(url, "SHOW VARIABLES LIKE 'have_ssl'");
      const outcome = have!.Value === "YES" ? /^tls/ : /does not support secure connection/;
      expect(await outcomeOf(`${url}?ssl-mode=REQUIRED`)).toMatch(outcome);
    });
  },
  { kinds: ["mariadb", "mysql"] },
);

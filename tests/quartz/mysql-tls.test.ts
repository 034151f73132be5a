import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { inSnapshot, parseAddress } from "../../src/importing/connection.js";
import { makeCertificate } from "../support/certificate.js";
import { folderWith } from "../support/folder.js";
import { startMariaDb } from "../support/servers/index.js";
import { describeWith } from "../support/stores.js";

describeWith(["mariadb"], "a JDBC URL of MySQL", () => {
  it("gets the TLS that it would under JDBC", async () => {
    const folder = folderWith(makeCertificate("DNS:db.example"));
    const cert = join(folder, "cert");
    const server = await startMariaDb({ settings: { "ssl-cert": cert, "ssl-key": join(folder, "key") } });
    onTestFinished(() => server.stop());
    const outcome = (options) =>
      inSnapshot(parseAddress(`jdbc:${server.url}?serverTimezone=UTC&${options}`, "url"), async ({ query }) => {
        const [{ value }] = await query("SHOW STATUS LIKE 'Ssl_cipher'");
        return value ? "encrypted" : "plain";
      }).catch(({ message }) => message);

    for (const [options, expected] of [
      ["", "encrypted"],
      ["sslMode=PREFERRED", "encrypted"],
      ["sslMode=REQUIRED", "encrypted"],
      ["useSSL=false&allowPublicKeyRetrieval=true", "plain"],
      [`sslMode=VERIFY_CA&serverSslCert=${cert}`, "encrypted"],
      ["amp;sslMode=VERIFY_CA", "self-signed"],
      [`sslMode=VERIFY_IDENTITY&sslCa=${cert}`, "does not match"],
      ["sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=file:trust.jks", "add sslCa=FILE"],
    ]) {
      expect.soft(await outcome(options), options).toContain(expected);
    }
  });
});

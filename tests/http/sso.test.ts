/** What needs no whole provider. tests/applications/sso.test.ts has a real one, and a browser. */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import sql from "sql-template-tag";
import { describe, expect, onTestFinished, test } from "vitest";
import { readSsoFile } from "../../src/files/sso.js";
import { describeFailure, Provider } from "../../src/http/sso/provider.js";
import { accessOf, describeClaims, nameOf } from "../../src/http/sso/rules.js";
import { ssoSchema } from "../../src/http/sso/settings.js";
import { connect, type SsoOptions, startScheduler } from "../../src/index.js";
import { accessStore } from "../../src/operations/direct.js";
import { authenticateSession, endOwnSession, startSession } from "../../src/operations/security/sessions.js";
import { folderWith } from "../support/folder.js";
import { freePort } from "../support/process.js";
import { describeEachStore } from "../support/stores.js";
import { serve } from "./kit.js";

const OPTIONS: SsoOptions = {
  issuer: "https://login.example.com",
  clientId: "carillon",
  url: "https://scheduler.example.com",
  allow: [
    { claims: { email: "ada@example.com" }, role: "admin" },
    { claims: { groups: "billing" }, role: "operator", groups: ["billing"] },
    { claims: { "realm_access.roles": "shop" }, role: "operator", groups: ["shop"] },
    { claims: { "https://example.com/team": "7", staff: "true" }, role: "viewer" },
  ],
};
const settings = ssoSchema.parse(OPTIONS);

test.each([
  [{}, undefined],
  [{ email: "ada@example.com" }, undefined],
  [{ email: "ada@example.com", email_verified: "false" }, undefined],
  [{ email: "ada@example.com", email_verified: true, groups: "billing" }, "admin all"],
  [{ groups: "billing-interns" }, undefined],
  [{ groups: ["x", "billing"], realm_access: { roles: ["shop"] } }, "operator billing,shop"],
  [{ "https://example.com/team": 7 }, undefined],
  [{ "https://example.com/team": 7, staff: true }, "viewer all"],
  [{ "https://example.com/team": 7, staff: true, groups: ["billing"] }, "operator billing"],
])("the claims %j give %s", (claims, expected) => {
  const access = accessOf(settings, claims);
  expect(access && `${access.role} ${access.groups?.join() ?? "all"}`).toBe(expected);
});

test("a person is not named by what they could have chosen themselves", () => {
  const claims = { sub: "7", email: "ada@example.com", preferred_username: "eve", upn: "eve@corp" };
  expect(nameOf(settings, claims)).toBe("7");
  expect(nameOf(settings, { ...claims, email: "a\nb", email_verified: true })).toBe("7");
  expect(nameOf(settings, { ...claims, email_verified: true })).toBe("ada@example.com");
  expect(nameOf({ ...settings, nameClaim: "upn" }, claims)).toBe("eve@corp");
});

test("the log says why a claim that a rule asks for has no value", () =>
  expect(describeClaims(settings, { email: "ada@example.com", staff: true })).toMatch(
    /"staff":\["true"\]}; email counts only if email_verified is true; groups is empty or was not sent/,
  ));

describe("the file", () => {
  const HEAD = "issuer: https://login.example.com\nclientId: 1541815603606036481\nurl: https://s.example.com\n";
  const read = (text: string) => readSsoFile(join(folderWith({ "sso.yaml": text }), "sso.yaml"));

  test("keeps what looks like a number as it is written", async () => {
    expect(await read(`\uFEFF${HEAD}allow:\r\n- {claims: {team: 007, staff: true}, role: viewer}`)).toMatchObject({
      clientId: "1541815603606036481",
      allow: [{ claims: { team: "007", staff: "true" } }],
    });
  });

  test.each([
    [HEAD, "allow: is required"],
    [`${HEAD}allow:\n- claims: {}\n  role: admin`, "sso.yaml:5: allow[0].claims: must name a claim"],
    [`${HEAD}allow:\n- claims:\n    hd: example.com\n    groups:\n  role: admin`, "sso.yaml:7: allow[0].claims.groups"],
    [`${HEAD}allow:\n- claims: {a: b}\n  role: admin\n  groups:\n  # - billing`, "sso.yaml:7: allow[0].groups"],
    [`${HEAD}allow:\n- {claims: {a: b}, role: admin, group: x}`, 'did you mean "groups"?'],
    [HEAD.replace("https://login", "http://login"), "sso.yaml:1: issuer: must be an https URL"],
    [HEAD.replace("s.example.com", "s.example.com/sso/callback"), "url: must be the dashboard's own"],
  ])("%j is refused", (text, message) => expect(read(text)).rejects.toThrow(message));
});

test("it needs a listener", () =>
  expect(startScheduler({ store: "memory:", sso: OPTIONS })).rejects.toThrow("sso: goes only with listen"));

test("a node whose provider is down serves tokens, and sends a browser back with the reason in its log", async () => {
  const { url, admin, lines } = await serve({ sso: { ...OPTIONS, issuer: `http://127.0.0.1:${await freePort()}` } });
  const sentTo = async (path: string) => (await fetch(url + path, { redirect: "manual" })).headers.get("location");
  expect(await sentTo("/sso/sign-in")).toBe("https://scheduler.example.com/#failure=failed");
  expect(lines.join()).toMatch(/Could not sign someone in through .*ECONNREFUSED/);
  // As when someone sends a victim the answer to their own sign-in.
  expect(await sentTo("/sso/callback?state=theirs&code=theirs")).toBe("https://scheduler.example.com/#failure=expired");
  expect(await admin.sessions.list()).toEqual([]);
});

test.each([
  [404, "openid-configuration: unexpected HTTP response status code: 404"],
  [200, 'the provider calls itself "https://login.example.com"'],
])("a wrong issuer that answers %i is explained in the log", async (status, explanation) => {
  const provider = createServer((_request, response) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ issuer: OPTIONS.issuer })),
  );
  await once(provider.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => provider.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${(provider.address() as AddressInfo).port}`;
  const begun = new Provider({ ...settings, issuer }).begin(false);
  expect(await begun.catch(describeFailure)).toContain(explanation);
});

describeEachStore(
  "a session",
  (kind) => {
    test("ends with its time, with a rule that it rests on, or when it is ended, and its secrets are not stored", async () => {
      const location = { store: await kind.freshUrl(), secret: "a-secret-for-these-tests" };
      const [access, client] = [accessStore(location), connect(location)];
      onTestFinished(() => access.close().then(() => client.close()));
      await access.use(async (services) => {
        const signIn = { name: "李", role: "admin", subject: "7", idToken: "an.id.token" } as const;
        const start = () => startSession(services, { ...signIn, groups: ["东"], rules: ["a", "b"] }, 3_600_000);
        const check = (secret: string, rules = ["a", "b", "new"], later = 0) =>
          authenticateSession({ ...services, now: () => services.now() + later }, secret, new Set(rules));
        const [first, second, third] = [await start(), await start(), await start()];
        const stored = JSON.stringify(await services.db.all(sql`SELECT * FROM {sessions}`));
        for (const secret of [first, signIn.idToken]) expect(stored).not.toContain(secret);

        const actor = await check(second);
        expect(actor).toMatchObject({ name: "李", role: "admin", groups: ["东"] });
        await expect(check(first, ["a"])).rejects.toThrow("your session has ended");
        await expect(check(first, undefined, 3_600_000)).rejects.toThrow("your session has ended");
        expect(await endOwnSession(services, first)).toEqual({ idToken: signIn.idToken });
        expect(await actor.whyLapsed!()).toBeUndefined();
        expect(await client.sessions.end("李")).toHaveLength(2);
        expect(await actor.whyLapsed!()).toMatchObject({ code: "unauthorized" });
        await expect(check(third)).rejects.toThrow("your session has ended");
      });
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

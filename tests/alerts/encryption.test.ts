import { copyFileSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import sql from "sql-template-tag";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { withStore } from "../../src/operations/direct.js";
import type { TestScheduler } from "../../src/testing/index.js";
import { at, startKit } from "../scheduler/kit.js";
import { releasedStore, upgrade } from "../store/released.js";
import { tempDir } from "../support/process.js";
import { describeEachStore } from "../support/stores.js";
import { openBeside, pass, SECRET, startAlerting, startReceiver } from "./kit.js";

const OLD = "the old secret of the cluster";
const NEW = "the new secret of the cluster";
const FAIL = { data: { fails: 99 } };

const storedText = async (url: string) =>
  JSON.stringify(await (await openBeside(url)).all(sql`SELECT * FROM {alert_destinations}`));
const states = async (s: TestScheduler) => (await s.alerts.destinations()).map(({ secrets }) => secrets);
const newFile = () => join(tempDir(), "carillon.db");

function keepWarnings() {
  const warnings: string[] = [];
  const warn = (_: object, message: string) => void warnings.push(message);
  return { warnings, logger: { debug() {}, info() {}, warn, error: warn } };
}

describeEachStore(
  "the destinations that 0.1.0 stored",
  (store) => {
    it("are encrypted by the first node that has a key, and still work", async () => {
      const hook = await startReceiver();
      const url = await releasedStore(store, (text) => text.replaceAll("https://hooks.invalid", hook.url));
      const { s } = await upgrade(url, { secret: OLD, standby: true });
      expect(await states(s)).toEqual(["encrypted", "encrypted"]);
      expect(await storedText(url)).not.toMatch(/secret-path|whsec_|mail-password/);
      expect(await s.alerts.test("hook")).toMatchObject([{ ok: true }]);
      expect(hook.requests.at(-1)!.url).toBe("/secret-path");
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

describeEachStore(
  "a node with no secret on a database server",
  (store) => {
    it("sends to what 0.1.0 stored, says that it is unencrypted, and stores no more like it", async () => {
      const [hook, { warnings, logger }] = [await startReceiver(), keepWarnings()];
      const url = await releasedStore(store, (text) => text.replaceAll("https://hooks.invalid", hook.url));
      const { s } = await upgrade(url, { standby: true, logger });
      expect(await states(s)).toEqual(["unencrypted", "unencrypted"]);
      expect(warnings).toContain("The alert destination hook is stored unencrypted; set CARILLON_SECRET");
      expect(await s.alerts.test("hook")).toMatchObject([{ ok: true }]);
      await expect(s.alerts.putDestination("more", hook.webhook)).rejects.toThrow(/same CARILLON_SECRET/);
    });
  },
  { kinds: ["postgres"] },
);

describe("destinations' secrets", () => {
  it("can be read by both nodes at every step of a rolling rotation, and not by the old secret after it", async () => {
    const [url, hook] = [`sqlite:${newFile()}`, await startReceiver()];
    let { s: leaving } = await startKit(url, { secret: OLD });
    await leaving.alerts.putDestination("first", { ...hook.webhook, url: `${hook.url}/hunter2` });
    for (const secret of [`${OLD},${NEW}`, `${NEW},${OLD}`, NEW]) {
      const { s: arriving } = await startKit(url, { secret });
      await leaving.alerts.putDestination(`late-${(await states(leaving)).length}`, hook.webhook);
      for (const s of [leaving, arriving]) expect(new Set(await states(s))).toEqual(new Set(["encrypted"]));
      await leaving.stop();
      leaving = arriving;
    }
    expect((await leaving.alerts.test()).map(({ ok }) => ok)).toEqual([true, true, true, true]);
    for (const secret of ["hunter2", SECRET.slice(6)]) expect(await storedText(url)).not.toContain(secret);

    const { s: outdated } = await startKit(url, { secret: OLD, standby: true });
    expect((await outdated.alerts.destinations())[0]).toMatchObject({ name: "first", secrets: "unreadable" });
  });

  it("hold messages back, visibly, until the secret of a restored store is given", async () => {
    const { s: before, url, hook } = await startAlerting(`sqlite:${newFile()}`, { secret: OLD });
    await before.stop();
    const { warnings, logger } = keepWarnings();
    const { s } = await startKit(url, { secret: NEW, logger });
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s", "1h");
    const error = expect.stringMatching(/cannot be decrypted.*CARILLON_SECRET/);
    expect(warnings).toContainEqual(error);
    expect(await states(s)).toEqual(["unreadable"]);
    expect((await s.alerts.deliveries()).items).toMatchObject([{ attempts: 0, error }]);
    expect(await s.alerts.test()).toEqual([{ destination: "hook", ok: false, error }]);
    await s.stop();

    const { s: mended } = await startKit(url, { secret: `${NEW},${OLD}`, now: at(4000) });
    await mended.settleAlerts();
    expect(hook.summaries()).toEqual(["work (one-off) failed"]);
    expect((await mended.alerts.deliveries()).items).toMatchObject([{ state: "delivered", error: null }]);
  });

  it("are used by whichever node has their key, though only one is the coordinator", async () => {
    const url = `sqlite:${newFile()}`;
    const nodes = [(await startKit(url, { secret: OLD })).s, (await startKit(url, { secret: NEW })).s];
    const [hook, monitor] = [await startReceiver(), await startReceiver()];
    await expect.poll(async () => (await nodes[0]!.nodes.list()).map((node) => node.shards.length)).toEqual([60, 60]);
    for (const [i, s] of nodes.entries()) {
      await s.alerts.putDestination(`hook${i}`, { ...hook.webhook, url: `${hook.url}/${i}` });
      await s.alerts.putDestination(`monitor${i}`, { type: "heartbeat", url: `${monitor.url}/${i}`, every: "1h" });
    }
    await nodes[0]!.runs.schedule("work", FAIL);
    await expect.poll(async () => (await nodes[0]!.alerts.list()).total).toBe(1);
    await Promise.all(nodes.map((s) => s.advance("15s")));
    const paths = async () => {
      await Promise.all(nodes.map((s) => s.settleAlerts()));
      return [hook, monitor].flatMap(({ requests }) => requests.map((request) => request.url!).sort());
    };
    await expect.poll(paths).toEqual(["/0", "/1", "/0", "/1"]);
  });

  it("have a key file on SQLite with no secret, which a copy of the store needs, until there is a secret", async () => {
    const [file, copy, hook] = [newFile(), newFile(), await startReceiver()];
    const { s } = await startKit(`sqlite:${file}`);
    expect(existsSync(`${file}.key`)).toBe(false);
    await s.alerts.putDestination("hook", hook.webhook);
    expect(statSync(`${file}.key`).mode & 0o777).toBe(0o600);
    await s.stop();

    copyFileSync(file, copy);
    const { s: restored } = await startKit(`sqlite:${copy}`);
    expect(await states(restored)).toEqual(["unreadable"]);
    copyFileSync(`${file}.key`, `${copy}.key`);
    expect(await restored.alerts.test()).toMatchObject([{ ok: true }]);

    await (await startKit(`sqlite:${file}`, { secret: NEW })).s.stop();
    const elsewhere = newFile();
    copyFileSync(file, elsewhere);
    expect(await states((await startKit(`sqlite:${elsewhere}`, { secret: NEW })).s)).toEqual(["encrypted"]);
  });

  it("are encrypted with CARILLON_SECRET by a process that works straight on the store", async () => {
    const [store, hook] = [`sqlite:${newFile()}`, await startReceiver()];
    vi.stubEnv("CARILLON_SECRET", NEW);
    onTestFinished(() => void vi.unstubAllEnvs());
    await withStore({ store }, (api) => api.alerts.putDestination("hook", hook.webhook));
    expect(existsSync(`${store.slice("sqlite:".length)}.key`)).toBe(false);
    expect(await (await startKit(store)).s.alerts.test()).toMatchObject([{ ok: true }]);
  });

  it("do not decrypt once their row has been altered", async () => {
    const { s, url } = await startAlerting(`sqlite:${newFile()}`);
    const db = await openBeside(url);
    await db.run(sql`UPDATE {alert_destinations} SET definition = replace(definition, '"type"', '"ca":"x","type"')`);
    expect(await states(s)).toEqual(["unreadable"]);
  });
});

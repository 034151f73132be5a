import { raw } from "sql-template-tag";
import { vi } from "vitest";
import { connect } from "../../src/index.js";
import { listenForChanges } from "../../src/store/notifications.js";
import { open } from "../store/kit.js";
import { query, startPgBouncer, startPostgres } from "../support/servers/index.js";
import { describeWith, freshUrl } from "../support/stores.js";
import { it } from "./kit.js";

describeWith(["postgres"], "a node on PostgreSQL", () => {
  it("hears of a client's writes, also once its connections have been ended", async ({ c, expect, onTestFinished }) => {
    c.store = await freshUrl("postgres");
    const heard = vi.spyOn((await c.node()).node.engine, "hearOfChanges");
    const client = connect({ store: c.store });
    onTestFinished(() => client.close());
    await client.runs.schedule("work");
    await expect.poll(() => heard.mock.calls).toEqual([["now"]]);

    await query(
      c.store,
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'",
    );
    heard.mockClear();
    await expect.poll(() => client.runs.schedule("work").then(() => heard.mock.calls)).toContainEqual(["now"]);
  });

  it("hears of another node's writes", async ({ c, expect }) => {
    c.store = await freshUrl("postgres");
    const [a, b] = [await c.node(), await c.node()];
    const heard = vi.spyOn(a.node.engine, "hearOfChanges");
    await b.runs.schedule("work");
    await expect.poll(() => heard.mock.calls).toContainEqual(["now"]);
  });
});

describeWith(["postgres", "pgbouncer"], "listening for changes", () => {
  it("leaves no session listening that a pooler shares", async ({ c, expect }) => {
    const postgres = await c.server(startPostgres());
    const bouncer = await c.server(startPgBouncer(postgres, { settings: { default_pool_size: 1 } }));
    const channels = async (url: string) => {
      const db = (await open(url)).db.separate({ size: 1, deadline: 30_000 });
      await listenForChanges(db);
      return db.all(raw("SELECT pg_listening_channels()")).finally(() => db.close());
    };
    expect(await channels(await postgres.createDatabase())).toHaveLength(1);
    expect(await channels(await bouncer.createDatabase())).toEqual([]);
  });
});

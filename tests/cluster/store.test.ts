import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { startScheduler } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import type { Membership } from "../../src/scheduler/cluster/membership.js";
import { Ownership } from "../../src/scheduler/cluster/ownership.js";
import type { Database } from "../../src/store/database.js";
import { holdLease, moveShards, readShards, writersOf } from "../../src/store/cluster/leases.js";
import { readNodes, saveHeartbeat } from "../../src/store/cluster/nodes.js";
import { migrate } from "../../src/store/migrate.js";
import { MIGRATIONS } from "../../src/store/migrations/list.js";
import { openStore } from "../../src/store/open.js";
import { nodes, settings } from "../../src/store/tables.js";
import { describeEachStore } from "../support/stores.js";
import { SERVERS } from "./kit.js";

async function open(store: string) {
  const opened = await openStore({ store, cluster: "default", tablePrefix: "carillon_" });
  onTestFinished(() => opened.close());
  return opened;
}

/** A node with a lease and no loops, which takes these others for expired. */
async function owner(db: Database, id: string, expired: string[] = []) {
  const report = JSON.stringify({ state: "active" });
  const row = { id, label: id, address: null, standby: 0, started_at: 0, beat: 1, beat_at: 0, report };
  await db.insert(nodes, [row]);
  const writers = writersOf(id).map((name) => db.separate({ size: 1, deadline: 10_000, owner: name }));
  for (const writer of writers) onTestFinished(() => writer.close());
  const membership = { expired: expired.map((each) => ({ row: { ...row, id: each } })) };
  const ownership = new Ownership(writers[0]!, id, membership as Membership);
  await ownership.renew(0);
  return { ownership, writers };
}

describeEachStore(
  "the schema",
  (store) => {
    it("is created once when several nodes start together", async () => {
      const url = await store.freshUrl();
      const opened = await Promise.all([open(url), open(url), open(url), open(url)]);
      expect(opened.filter(({ schema }) => schema.from === 0)).toHaveLength(1);
      expect(await readShards(opened[0].db)).toHaveLength(120);

      const count = { name: "count", amount: 1, content: null };
      const next = [
        ...MIGRATIONS,
        { breaking: false, apply: (tx) => tx.insert(settings, [count], { add: ["amount"] }) },
      ] satisfies typeof MIGRATIONS;
      await Promise.all(opened.map(({ db }) => migrate(db, next)));
      expect(await opened[0].db.all(sql`SELECT amount FROM {settings} WHERE name = 'count'`)).toEqual([{ amount: 1 }]);
    });

    it("is accepted when newer and compatible, and refused with the reason when not", async () => {
      const url = await store.freshUrl();
      const { db } = await open(url);
      const start = () => startScheduler({ store: url, logger: createLogger({ level: "silent" }) });
      const compatible = [...MIGRATIONS, { breaking: false, apply: async () => {} }];
      await migrate(db, compatible);
      await (await start()).stop();
      await migrate(db, [...compatible, { breaking: true, apply: async () => {} }]);
      await expect(start()).rejects.toThrow(
        `schema version ${MIGRATIONS.length + 2}, from a newer Carillon, and this one can only use versions up to ${MIGRATIONS.length}; upgrade this node`,
      );
    });

    it("gets no breaking migration while a node runs, but does once that has crashed", async () => {
      const url = await store.freshUrl();
      const { db } = await open(url);
      const node = await startScheduler({ store: url, name: "old", logger: createLogger({ level: "silent" }) });
      onTestFinished(() => node.stop());
      const compatible = [...MIGRATIONS, { breaking: false, apply: async () => {} }];
      const breaking = [...compatible, { breaking: true, apply: async () => {} }];
      await migrate(db, compatible);
      await expect(migrate(db, breaking)).rejects.toThrow('stop every scheduler that is running on it: "old"');

      const rows = await readNodes(db);
      await node.stop();
      await saveHeartbeat(db, rows[0]!);
      expect(await migrate(db, breaking)).toEqual({ from: compatible.length, to: breaking.length });
    });
  },
  { kinds: ["sqlite", ...SERVERS.kinds] },
);

describeEachStore(
  "leases",
  (store) => {
    it("let nobody take a shard that looked free while it was being handed over", async () => {
      const { db } = await open(await store.freshUrl());
      const id = crypto.randomUUID().slice(0, 8);
      const { ownership } = await owner(db, id);
      await moveShards(
        db,
        (await readShards(db)).map((shard) => ({ ...shard, owner: id })),
      );
      // Had its lease been uncommitted at this moment, another node would have read these rows as having no owner.
      const seenAsFree = await readShards(db);
      const { own } = await ownership.balance("active");
      await moveShards(
        db,
        seenAsFree.map((shard) => ({ ...shard, owner: "another" })),
      );
      expect(own).toHaveLength(120);
      expect(await readShards(db)).toEqual(own);
    });

    it.each([0, 1])("end when the node that holds the row of another is frozen too, on its writer %i", async (n) => {
      const { db } = await open(await store.freshUrl());
      const [first, second, survivor] = [1, 2, 3].map(() => crypto.randomUUID().slice(0, 8)) as [
        string,
        string,
        string,
      ];
      await owner(db, first);
      const frozen = await owner(db, second);
      const { ownership } = await owner(db, survivor, [first, second]);
      let thaw!: () => void;
      let transaction!: Promise<unknown>;
      await new Promise<void>((locked) => {
        transaction = frozen.writers[n]!.transaction(async (tx) => {
          await holdLease(tx, frozen.ownership.lease);
          await tx.delete(nodes, [first]);
          await new Promise<void>((resolve) => locked(void (thaw = resolve)));
        });
      });
      onTestFinished(() => thaw());
      expect((await ownership.balance("active")).own).toHaveLength(120);
      thaw();
      await expect(transaction).rejects.toThrow();
    });
  },
  SERVERS,
);

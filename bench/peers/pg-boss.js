import { PgBoss } from "pg-boss";
import { keyOf } from "../inside/keys.js";
import { note } from "../inside/probe.js";
import { everyFire, KEYS, serve } from "./serve.js";

const boss = new PgBoss(process.env.BENCH_STORE).on("error", console.error);
await boss.start();
await boss.createQueue("bench");

// Half a second is the shortest poll that it allows.
const settings = { batchSize: 2000, burstWhenBatchFull: true, localConcurrency: 2, pollingIntervalSeconds: 0.5 };
// A group's limit leaves most batches short, and a worker then waits for its next poll. More workers make up for that.
const grouped = { ...settings, groupConcurrency: 2, localConcurrency: 4 };
await boss.work("bench", KEYS ? grouped : settings, async (jobs) => {
  for (const { data } of jobs) note(data.schedule, data.due);
});

const UNFINISHED = "SELECT 1 FROM pgboss.job WHERE state <> 'completed' LIMIT 1";

await serve({
  add: everyFire((fires) => {
    const jobs = fires.map((data) => ({
      data,
      startAfter: new Date(data.due),
      group: KEYS ? { id: String(keyOf(data.schedule, KEYS)) } : undefined,
    }));
    return boss.insert("bench", jobs);
  }),
  isSettled: async () => (await boss.getDb().executeSql(UNFINISHED)).rows.length === 0,
});

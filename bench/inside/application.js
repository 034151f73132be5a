// An application that schedules work when the harness tells it to. Its role is a `Way` of harness/applications.ts.
import { connect, startScheduler } from "carillon";
import { answer } from "./answer.js";
import { callers, inTurn } from "./callers.js";
import { called } from "./tasks.js";

const [way, address] = process.argv.slice(2);
const store = process.env.BENCH_STORE;
const ways = {
  owner: () => startScheduler({ store, listen: address, tasks: [called] }),
  // On standby it owns no shard, so each of its runs is the other node's to start.
  node: () => startScheduler({ store, listen: address, standby: true }),
  store: () => connect({ store }),
  http: () => connect({ url: address, token: process.env.CARILLON_ADMIN_TOKEN }),
};
const api = await ways[way]();
if (api.url) console.log(`listening on ${api.url}`);

const startAt = new Date(Date.now() + 86_400_000).toISOString();
await answer({
  ...callers({
    one: (data) => api.runs.schedule(called, { data }),
    many: (list) =>
      api.runs.schedule(
        called,
        list.map((data) => ({ data })),
      ),
    inTransaction: (data, transaction) => api.runs.schedule(called, { data, transaction }),
  }),
  later: inTurn((schedule) => api.runs.schedule(called, { data: { schedule }, in: "1d" })),
  put: inTurn((schedule) =>
    api.jobs.put({
      name: String(schedule),
      task: called.name,
      triggers: [{ cron: `${schedule % 60} ${schedule % 24} * * *`, startAt }],
    }),
  ),
});

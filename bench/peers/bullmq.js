import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { note } from "../inside/probe.js";
import { batches, HOUR, serve } from "./serve.js";

const { hostname: host, port } = new URL(process.env.BENCH_STORE);
const connection = { host, port: Number(port) };
const queue = new Queue("bench", { connection });

// A scheduler's job has an id that ends with the instant that it is for.
const handler = async ({ name, id }) => note(Number(name), Number(id.slice(id.lastIndexOf(":") + 1)));
await new Worker("bench", handler, { connection, concurrency: 200 }).waitUntilReady();

async function startFlows() {
  const sum = async (job) => Object.values(await job.getChildrenValues()).reduce((total, each) => total + each, 0);
  const parts = [
    new FlowProducer({ connection }),
    new QueueEvents("parents", { connection }),
    new Worker("parents", sum, { connection }),
    new Worker("children", async ({ data }) => data.index, { connection, concurrency: 200 }),
  ];
  await Promise.all(parts.map((part) => part.waitUntilReady()));
  return parts;
}

let flows;

await serve({
  async runParent(count) {
    const [producer, events] = (flows ??= await startFlows());
    const children = Array.from({ length: count }, (_, index) => ({
      name: "child",
      queueName: "children",
      data: { index },
    }));
    const { job } = await producer.add({ name: "parent", queueName: "parents", children });
    return job.waitUntilFinished(events);
  },
  async add(schedules, seconds) {
    // Intervals, because a cron pattern would cost BullMQ far more than the rest of a fire.
    const repeat = seconds ? { every: 1000, limit: seconds } : { every: HOUR };
    const upsert = ({ schedule, due }) =>
      queue.upsertJobScheduler(`s${schedule}`, { ...repeat, startDate: due }, { name: String(schedule) });
    for (const batch of batches(schedules, 500)) await Promise.all(batch.map(upsert));
  },
  isSettled: async () => (await queue.getJobCountByTypes("active", "waiting", "failed")) === 0,
});

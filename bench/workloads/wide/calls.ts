/** What users ask for, through the library, over HTTP and on the command line. */
import { equal } from "node:assert/strict";
import { type JobInput, nextFireTimes } from "carillon";
import { dump } from "js-yaml";
import { putMany } from "../../harness/carillon.js";
import { variedCron, variedJob } from "../../harness/varied.js";
import { type Case, fileWith, type Scene, times } from "./case.js";

const jobsOf = ({ size, group }: Scene): JobInput[] => times(size, (i) => variedJob(i, group));
const putJobs = ({ api, size, group }: Scene): Promise<void> => putMany(api, size, (i) => variedJob(i, group));
const applyJobs = (scene: Scene): Promise<unknown> =>
  scene.api.jobs.apply({ source: scene.group, jobs: jobsOf(scene) });

function applyCommand(scene: Scene): string[] {
  return ["apply", fileWith("jobs.yaml", dump({ source: scene.group, jobs: jobsOf(scene) }))];
}

function quartzXml(size: number): string {
  const entries = times(size, (i) => {
    const { cron, timeZone } = variedCron(i);
    return `<job><name>job-${i}</name><job-class>com.example.SettleJob</job-class></job>
      <trigger><cron><name>trigger-${i}</name><job-name>job-${i}</job-name>
      <cron-expression>${cron}</cron-expression><time-zone>${timeZone}</time-zone></cron></trigger>`;
  });
  return `<job-scheduling-data version="2.0"><schedule>${entries.join("\n")}</schedule></job-scheduling-data>`;
}

async function countPages(
  page: (cursor?: string) => Promise<{ items: unknown[]; cursor: string | null }>,
): Promise<number> {
  let count = 0;
  let cursor: string | undefined;
  do {
    const { items, cursor: next } = await page(cursor);
    count += items.length;
    cursor = next ?? undefined;
  } while (cursor);
  return count;
}

export function scheduleLater({ api, size, group }: Scene, keyed = false): Promise<unknown> {
  const runs = times(size, (i) => ({ group, in: `${3600 + i}s`, data: { i }, key: keyed ? `key-${i}` : undefined }));
  return api.runs.schedule("idle", runs);
}

/** A call for each item: from one caller, and from a hundred at once. */
export function singly(name: string, call: (scene: Scene, index: number) => Promise<unknown>): Case[] {
  const from = (callers: number) => (scene: Scene) => {
    let next = 0;
    return Promise.all(
      times(callers, async () => {
        while (next < scene.size) await call(scene, next++);
      }),
    );
  };
  return [
    { name: `${name} singly by one caller`, share: 0.01, call: from(1) },
    { name: `${name} singly by 100 callers`, share: 0.05, call: from(100) },
  ];
}

export const CALL_CASES: Case[] = [
  { name: "put jobs", share: 1, call: (scene) => scene.api.jobs.put(jobsOf(scene)) },
  ...singly("put jobs", ({ api, group }, i) => api.jobs.put(variedJob(i, group))),
  { name: "apply a jobs file", share: 1, call: applyJobs, command: applyCommand },
  { name: "apply it again, unchanged", share: 0.2, prepare: applyJobs, call: applyJobs, command: applyCommand },
  {
    name: "import from Quartz",
    share: 1,
    command: ({ size }) => ["import", "quartz", fileWith("jobs.xml", quartzXml(size)), "--zone", "UTC"],
  },
  {
    name: "export jobs",
    share: 0.2,
    prepare: putJobs,
    call: async ({ api, size, group }) => equal((await api.jobs.export({ group })).jobs.length, size),
    command: ({ group }) => ["jobs", "export", "--group", group],
  },
  {
    name: "list all jobs",
    share: 0.2,
    prepare: putJobs,
    call: async ({ api, size, group }) =>
      equal(await countPages((cursor) => api.jobs.list({ group, limit: 1000, cursor })), size),
    command: ({ group }) => ["jobs", "list", "--group", group],
  },
  {
    name: "pause a group",
    share: 0.2,
    prepare: putJobs,
    call: ({ api, group }) => api.groups.pause(group),
    command: ({ group }) => ["jobs", "pause", "--all", "--group", group],
  },
  {
    name: "resume a group",
    share: 0.2,
    prepare: (scene) => putJobs(scene).then(() => scene.api.groups.pause(scene.group)),
    call: ({ api, group }) => api.groups.resume(group),
    command: ({ group }) => ["jobs", "resume", "--all", "--group", group],
  },
  {
    name: "delete a group",
    share: 0.2,
    prepare: putJobs,
    call: async ({ api, size, group }) => equal((await api.groups.delete(group)).deleted, size),
    command: ({ group }) => ["jobs", "delete", "--all", "--group", group],
  },
  {
    name: "change a calendar that many jobs use",
    share: 0.2,
    async prepare({ api, size, group }) {
      await api.calendars.put(group, { dates: ["2099-01-01"] });
      await putMany(api, size, (i) => ({ ...variedJob(i, group), triggers: [{ ...variedCron(i), exclude: [group] }] }));
    },
    call: ({ api, group }) => api.calendars.put(group, { dates: ["2099-01-02"] }),
  },
  {
    name: "manage one job among many",
    share: 0.2,
    flat: true,
    executors: 1,
    prepare: putJobs,
    async call({ api, group }) {
      const job = { group, name: "job-0" };
      for (let round = 0; round < 10; round++) {
        await api.jobs.put({ ...variedJob(round + 1, group), ...job });
        for (const action of ["get", "pause", "resume", "run"] as const) await api.jobs[action](job);
      }
    },
    command: ({ group }) => ["jobs", "run", `${group}/job-0`],
  },
  { name: "schedule one-offs", share: 0.2, call: (scene) => scheduleLater(scene) },
  { name: "schedule one-offs with keys", share: 0.2, call: (scene) => scheduleLater(scene, true) },
  ...singly("schedule one-offs", ({ api, group }, i) => api.runs.schedule("idle", { group, in: "1h", data: { i } })),
  {
    name: "list all pending runs",
    share: 0.2,
    prepare: (scene) => scheduleLater(scene),
    call: async ({ api, size, group }) =>
      equal(await countPages((cursor) => api.runs.list({ group, state: "pending", limit: 1000, cursor })), size),
    command: ({ group, size }) => ["runs", "list", "--group", group, "--state", "pending", "--limit", String(size)],
  },
  {
    name: "next fire times",
    share: 1,
    ways: ["library", "command"],
    call: async ({ size: count }) => equal(nextFireTimes(variedCron(0), { count }).length, count),
    command: ({ size }) => ["next", variedCron(0).cron, "--zone", variedCron(0).timeZone, "--count", String(size)],
  },
  { name: "start the command", share: 0, flat: true, command: () => ["--version"] },
  { name: "start the command and call a node", share: 0, flat: true, command: () => ["nodes", "list"] },
];

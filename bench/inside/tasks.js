import { task } from "carillon";
import { note } from "./probe.js";

const noteFire = ({ job, scheduledAt }) => note(Number(job?.name), scheduledAt.getTime());

export const probe = task("probe", noteFire);

export const logging = task("logging", (run) => {
  noteFire(run);
  for (let line = 1; line <= 20; line++) run.log.info("Settled account %d of 20", line);
});

export const failing = task("failing", (run) => {
  noteFire(run);
  throw new Error("The ledger is locked");
});

export const child = task("child", ({ data }) => data);

export const parent = task("parent", async ({ data: count, step }) => {
  const children = Array.from({ length: count }, (_, index) => ({ data: index }));
  return (await step.call("all", child, children)).reduce((total, each) => total + each, 0);
});

const oneOff = ({ data, scheduledAt }) => note(data.schedule, scheduledAt.getTime());

export const unlimited = task("unlimited", oneOff);

export const limited = task("limited", { limits: [{ concurrency: 2, by: "key" }] }, oneOff);

export const called = task("called", ({ data }) => note(data.schedule, data.due));

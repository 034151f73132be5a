import { connect, startScheduler, task } from "carillon";

export const report = task("report", ({ data }) => `Report for ${data.month}`);

export const client = connect({ store: process.env.DATABASE_URL ?? "postgres://localhost/app" });

// Next.js loads a module once for its instrumentation and again for its routes.
export const getScheduler = async () =>
  (globalThis.scheduler ??= startScheduler({ store: process.env.DATABASE_URL, tasks: [report] }));

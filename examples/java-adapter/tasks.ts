import { httpTask } from "carillon";

const adapter = process.env.ADAPTER_URL ?? "http://127.0.0.1:8080";

const javaJob = (name: string) => ({
  url: `${adapter}/jobs/${name}`,
  onStop: { url: `${adapter}/stop/${name}` },
  headers: { authorization: `Bearer ${process.env.ADAPTER_TOKEN}` },
});

export const settle = httpTask("settle", {
  ...javaJob("settle"),
  cron: "0 0 2 * * ?",
  data: { region: "east" },
  retry: { maxAttempts: 3, backoff: "10s" },
});

/** Sleeps for as many milliseconds as its data says. Cancel a run of it to see the Java thread interrupted. */
export const pause = httpTask("pause", javaJob("pause"));

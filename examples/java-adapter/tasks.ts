import { httpTask } from "carillon";

export const settle = httpTask("settle", {
  url: `${process.env.ADAPTER_URL ?? "http://127.0.0.1:8080"}/jobs/settle`,
  headers: { authorization: `Bearer ${process.env.ADAPTER_TOKEN}` },
  cron: "0 0 2 * * ?",
  data: { region: "east" },
  retry: { maxAttempts: 3, backoff: "10s" },
});

/** A day in the life of a small company, played on the test clock, with some trouble towards the end. */
import { onTestFinished } from "vitest";
import { task } from "../../src/index.js";
import { hashText } from "../../src/model/ids.js";
import { createLogger } from "../../src/runtime/logger.js";
import { startTestScheduler } from "../../src/testing/index.js";

const START = Date.parse("2027-03-01T02:10:00Z");
const HOUR = 3_600_000;

interface Script {
  seconds: number;
  /** Fails between these hours of the day that is played. */
  fails?: [from: number, to: number, message: string];
}

export async function startScene() {
  const work = task<Script>("work", async ({ data, job, scheduledAt, signal, log, progress }) => {
    const length = Math.round(data.seconds * (600 + (hashText(`${job?.name}${+scheduledAt}`) % 800)));
    const hour = (+scheduledAt - START) / HOUR;
    log(`Starting the batch for ${scheduledAt.toISOString()}`);
    log.debug("Opened 4 connections");
    const share = (hashText(job!.name) % 80) + 10;
    progress(share / 100, `${share * 50} of 5000 records`);
    await s.sleep(length, signal);
    if (data.fails && hour >= data.fails[0] && hour < data.fails[1]) {
      log.warn("The upstream service is slow to answer");
      log.error("Giving up on this batch");
      throw new Error(data.fails[2]);
    }
    return { records: 5000 };
  });
  const s = await startTestScheduler({
    now: new Date(START),
    listen: "127.0.0.1:0",
    tasks: [work],
    concurrency: 6,
    logger: createLogger({ level: "silent" }),
  });
  onTestFinished(() => s.stop());

  const job = (label: string, trigger: object, data: Script, more: object = {}) => {
    const [group, name] = label.split("/") as [string, string];
    return { group, name, task: "work", data, triggers: [trigger], ...more };
  };
  const hourly = { cron: "0 * * * *" };
  async function play() {
    await s.calendars.put("holidays", { dates: ["2027-03-26", "2027-03-29", "2027-05-01", "2027-12-25"] });
    await s.calendars.put("weekends", { weekly: ["SAT", "SUN"], except: ["2027-10-09"] });
    await s.jobs.put([
      job(
        "billing/settle",
        { cron: "*/30 * * * *" },
        { seconds: 40, fails: [22, 99, "The ledger refused the batch: account 4471 is locked"] },
        { description: "Settles the day's open accounts", retry: { maxAttempts: 2, backoff: "20s" }, timeout: "10m" },
      ),
      job(
        "billing/invoices",
        { cron: "0 6 * * MON-FRI", timeZone: "Europe/Berlin", exclude: ["holidays"] },
        { seconds: 300 },
      ),
      job("billing/reminders", { cron: "0 9 * * *" }, { seconds: 20 }, { initial: { paused: true } }),
      job(
        "shop/stock",
        { every: "20m" },
        { seconds: 8, fails: [9, 11, "The warehouse answered 503 Service Unavailable"] },
      ),
      job("shop/prices", { daily: { from: "07:00", to: "19:00", every: "15m" } }, { seconds: 12 }),
      job("shop/search-index", { cron: "5 */2 * * *" }, { seconds: 900 }),
      job("ops/backup", { cron: "0 2 * * *" }, { seconds: 2400 }),
      job("ops/purge", { calendarInterval: { every: 1, unit: "month" } }, { seconds: 3 }),
      job("reports/extract", hourly, { seconds: 70 }),
      job("reports/rates", hourly, { seconds: 15, fails: [23, 99, "No rate for CHF in today's feed"] }),
      job("reports/load", { dependsOn: ["extract", "rates"] }, { seconds: 50 }),
      job("reports/publish", { dependsOn: ["load"] }, { seconds: 5 }),
      ...["eu", "us", "asia", "uk"].map((region) =>
        job(`shop/feed-${region}`, { cron: "0 */3 * * *" }, { seconds: 25 }),
      ),
    ]);
    await s.advance("24h4s");
  }
  return { s, play };
}

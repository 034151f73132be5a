/** Reads XXL-JOB's tables, from 2.2 to 3.4. */
import { faultAt } from "../../files/text.js";
import { inSnapshot, parseAddress, type Row } from "../../importing/connection.js";

export interface Application {
  name: string;
  /** Those that were typed into the admin, if its instances do not register. */
  typedAddresses: string | undefined;
}

/** A row of `xxl_job_info`. What it leaves null is empty here. */
export interface XxlJob {
  id: number;
  /** Undefined if its executor group has been deleted. */
  application: Application | undefined;
  description: string;
  author: string;
  alarmEmail: string;
  scheduleType: string;
  schedule: string;
  misfire: string;
  route: string;
  block: string;
  handler: string;
  param: string;
  /** Seconds; 0 for none. */
  timeout: number;
  retries: number;
  glueType: string;
  children: string;
  isRunning: boolean;
  /** Milliseconds since 1970; 0 if it is stopped. */
  nextAt: number;
}

const textOf = (value: unknown): string => String((value ?? "") as string);
const wordOf = (value: unknown): string => textOf(value).trim();

function applicationOf(row: Row): Application {
  return {
    name: wordOf(row.app_name),
    typedAddresses: Number(row.address_type) ? wordOf(row.address_list) : undefined,
  };
}

function jobOf(row: Row, applications: Map<number, Application>): XxlJob {
  return {
    id: Number(row.id),
    application: applications.get(Number(row.job_group)),
    description: wordOf(row.job_desc),
    author: wordOf(row.author),
    alarmEmail: wordOf(row.alarm_email),
    // 2.2 has only cron, and always skips a misfire.
    scheduleType: wordOf(row.schedule_type ?? "CRON"),
    schedule: wordOf(row.schedule_conf ?? row.job_cron),
    misfire: wordOf(row.misfire_strategy),
    route: wordOf(row.executor_route_strategy),
    block: wordOf(row.executor_block_strategy),
    handler: wordOf(row.executor_handler),
    param: textOf(row.executor_param),
    timeout: Number(row.executor_timeout),
    retries: Number(row.executor_fail_retry_count),
    glueType: wordOf(row.glue_type),
    children: wordOf(row.child_jobid),
    isRunning: Number(row.trigger_status) === 1,
    nextAt: Number(row.trigger_next_time),
  };
}

export function readJobs(url: string): Promise<XxlJob[]> {
  const address = parseAddress(url, "The database");
  return inSnapshot(address, async ({ query }) => {
    const groups = await query("SELECT * FROM xxl_job_group").catch((error: Error) => {
      const advice = "the URL must name the admin's database, usually xxl_job, of XXL-JOB 2.2 or later";
      throw faultAt(error.message, advice);
    });
    const applications = new Map(groups.map((row) => [Number(row.id), applicationOf(row)]));
    return (await query("SELECT * FROM xxl_job_info ORDER BY id")).map((row) => jobOf(row, applications));
  });
}

import { createConnection } from "mysql2/promise";

const COLUMNS = {
  id: "INT PRIMARY KEY",
  job_group: "INT DEFAULT 1",
  job_desc: "VARCHAR(255) DEFAULT ''",
  author: "VARCHAR(64)",
  alarm_email: "VARCHAR(255)",
  executor_route_strategy: "VARCHAR(50) DEFAULT 'ROUND'",
  executor_handler: "VARCHAR(255) DEFAULT 'work'",
  executor_param: "TEXT",
  executor_block_strategy: "VARCHAR(50) DEFAULT 'DISCARD_LATER'",
  executor_timeout: "INT DEFAULT 0",
  executor_fail_retry_count: "INT DEFAULT 0",
  glue_type: "VARCHAR(50) DEFAULT 'BEAN'",
  glue_source: "MEDIUMTEXT",
  child_jobid: "VARCHAR(255)",
  trigger_status: "TINYINT DEFAULT 1",
  trigger_next_time: "BIGINT DEFAULT 0",
};

const SCHEDULE_COLUMNS = {
  "2.2": { job_cron: "VARCHAR(128)" },
  "2.3": {
    schedule_type: "VARCHAR(50) DEFAULT 'NONE'",
    schedule_conf: "VARCHAR(128)",
    misfire_strategy: "VARCHAR(50) DEFAULT 'DO_NOTHING'",
  },
};

export type AdminVersion = keyof typeof SCHEDULE_COLUMNS;

/** Gives an empty database an admin's tables, with these jobs. Group 1 is `shop`, and group 2 is `bank`, whose address is typed in. */
export async function fillAdminDatabase(url: string, jobs: object[], version: AdminVersion = "2.3") {
  const connection = await createConnection(url);
  const columns = Object.entries({ ...COLUMNS, ...SCHEDULE_COLUMNS[version] }).map((column) => column.join(" "));
  await connection.query(`CREATE TABLE xxl_job_info (${columns.join()}) CHARSET utf8mb4`);
  await connection.query("CREATE TABLE xxl_job_group (id INT, app_name TEXT, address_type TINYINT, address_list TEXT)");
  await connection.query("INSERT INTO xxl_job_group VALUES (1, 'shop', 0, NULL), (2, 'bank', 1, 'http://bank:9999/')");
  await connection.beginTransaction();
  for (const [i, job] of jobs.entries())
    await connection.query("INSERT INTO xxl_job_info SET ?", { id: i + 1, ...job });
  await connection.commit();
  await connection.end();
}
